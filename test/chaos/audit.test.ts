import { expect, test } from "vitest";
import { HOUR } from "../../src/base/clock.js";
import { PlayBank } from "../../src/testing/play-wallet/index.js";
import { refundInvoice } from "../simulation/world/refunds.js";
import { FakeClock } from "../support/fake-clock.js";
import { audit, type Sale } from "./audit.js";

const bank = new PlayBank({ clock: new FakeClock() });
bank.deposit("customer", 5000);
const { invoice, at } = bank.pay(
  "customer",
  bank.issue("customer", { msats: 5000, description: "job a", ttl: HOUR }).bolt11,
);
const sale: Sale = {
  pricing: { runner: "slow-echo", price: 5000, steps: [] },
  customer: "c",
  asked: 5000,
  hasResult: true,
  manual: false,
};
const trial: Sale = { ...sale, pricing: { ...sale.pricing, runner: "trial" } };
const csv = (row: string) => ({ csv: `state,msats,job,hash\n${row},a,${invoice.hash}` });
const sold = (a: Sale) => ({ sales: new Map(Object.entries({ a, b: trial, c: trial })) });
const sound = {
  ...sold(sale),
  ...csv("earned,5000"),
  payments: [...bank.payments],
  gain: 5000,
  lines: [`due a 5000 ${at}`, `due b 1 ${at}`],
};

bank.pay("customer", refundInvoice(bank, "a", 5000));
const failed = { ...sale, hasResult: false };
const refunded = { ...sold(failed), ...csv("refunded,5000"), payments: bank.payments, gain: 0 };

test.each([
  [[], {}],
  [[], refunded],
  [["payments misbooked"], { ...csv("earned,4999"), gain: 4999 }],
  [["payments misbooked"], { csv: "state,msats,job,hash", gain: 0 }],
  [["refunds misbooked"], { ...refunded, ...csv("owed,5000"), gain: 5000 }],
  [["balances wrong"], { gain: 4999 }],
  [["not refunded by a node"], { ...sold(failed), ...csv("owed,5000") }],
  [["not refunded by the operator"], { ...sold({ ...failed, manual: true }), ...csv("owed,5000") }],
  [["debts wrong"], csv("held,5000")],
  [[], { ...sold({ ...sale, doubtful: true }), ...csv("owed,5000"), restores: 1 }],
  [["debts wrong"], { ...sold({ ...sale, doubtful: true }), ...csv("owed,5000") }],
  [["debts wrong"], { ...csv("owed,5000"), restores: 1 }],
  [["debts wrong", "not refunded by a node"], sold(failed)],
  [["invoiced twice"], sold({ ...sale, asked: 10_000 })],
  [["run unpaid"], { lines: [`due a 5000 ${at - 1}`] }],
  [["run unpaid"], { lines: [`due b 1 ${at}`, `due c 1 ${at}`] }],
])("the audit finds %j (%#)", (breaches, change) => {
  const found = Object.entries(audit({ ...sound, ...change })).filter(([, cases]) => cases.length > 0);
  expect(found.map(([name]) => name)).toEqual(breaches);
});
