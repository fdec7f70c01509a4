import fc from "fast-check";
import { expect, test } from "vitest";
import { PlayBank } from "../../../src/testing/play-wallet/index.js";
import { hashOfDescription, readInvoice } from "../../../src/wallet/invoice.js";
import { FakeClock } from "../../support/fake-clock.js";
import { ORDER } from "../../wallet/rig.js";

function rig() {
  const clock = new FakeClock();
  const bank = new PlayBank({ clock, seed: "bank", fee: () => 7 });
  bank.deposit("customer", 50_000);
  bank.deposit("shop");
  return { clock, bank };
}

test("an invoice reads back as it was issued, and a seed fixes it", () => {
  const { bank } = rig();
  expect(bank.issue("shop", ORDER)).toEqual(rig().bank.issue("shop", ORDER));
  const msats = fc.tuple(fc.integer({ min: 1, max: 9999 }), fc.nat(10)).map(([digits, zeros]) => digits * 10 ** zeros);
  const orders = fc.record({ msats, description: fc.string({ unit: "grapheme" }), ttl: fc.integer({ min: 1 }) });
  const property = fc.property(orders, (order) => {
    const invoice = bank.issue("shop", order);
    expect(readInvoice(invoice.bolt11)).toEqual(invoice);
  });
  fc.assert(property, { seed: 11 });
  const description = "x".repeat(640);
  expect(readInvoice(bank.issue("shop", { ...ORDER, description }).bolt11).descriptionHash).toBe(
    hashOfDescription(description),
  );
});

test("an invoice is paid once, in time and from what there is", async () => {
  const { clock, bank } = rig();
  const [paid, late] = [bank.issue("shop", ORDER), bank.issue("shop", ORDER)];
  bank.pay("customer", paid.bolt11);
  expect(() => bank.pay("customer", paid.bolt11)).toThrow("paid already");
  expect(() => bank.pay("customer", bank.issue("shop", { ...ORDER, msats: 28_987 }).bolt11)).toThrow("there are 28993");
  expect(() => bank.pay("customer", "lnbc1")).toThrow("No route");
  await clock.advance(ORDER.ttl);
  expect(() => bank.pay("customer", late.bolt11)).toThrow("expired");
  expect(bank.payments).toMatchObject([{ invoice: paid, from: "customer", to: "shop", feeMsats: 7 }]);
  expect([bank.balance("customer"), bank.balance("shop"), bank.repeats]).toEqual([28_993, 21_000, [paid.hash]]);
});
