import { expect, test } from "vitest";
import { HOUR } from "../../src/base/clock.js";
import { PlayBank } from "../../src/testing/play-wallet/index.js";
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
};
const trial: Sale = { ...sale, pricing: { ...sale.pricing, runner: "trial" } };
const csv = (row: string) => ({ csv: `state,msats,job,hash\n${row},a,${invoice.hash}` });
const sold = (a: Sale) => ({ sales: new Map(Object.entries({ a, b: trial, c: trial })) });
const sound = {
  ...sold(sale),
  ...csv("earned,5000"),
  payments: bank.payments,
  lines: [`due a 5000 ${at}`, `due b 1 ${at}`],
};

test.each([
  [[], {}],
  [["payments misbooked"], csv("earned,4999")],
  [["payments misbooked"], { csv: "state,msats,job,hash" }],
  [["debts wrong"], csv("held,5000")],
  [["debts wrong"], sold({ ...sale, hasResult: false })],
  [["invoiced twice"], sold({ ...sale, asked: 10_000 })],
  [["run unpaid"], { lines: [`due a 5000 ${at - 1}`] }],
  [["run unpaid"], { lines: [`due b 1 ${at}`, `due c 1 ${at}`] }],
])("the audit finds %j (%#)", (breaches, change) => {
  const found = Object.entries(audit({ ...sound, ...change })).filter(([, count]) => count !== 0);
  expect(found.map(([name]) => name)).toEqual(breaches);
});
