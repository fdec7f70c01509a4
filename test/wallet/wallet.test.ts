import { hash } from "node:crypto";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { PlayBank, type PlayFaults, PlayWallet } from "../../src/testing/play-wallet/index.js";
import { MemoryAttempts } from "../../src/wallet/attempts.js";
import { Budget } from "../../src/wallet/budget.js";
import { readInvoice } from "../../src/wallet/invoice.js";
import { Payer } from "../../src/wallet/payer.js";
import { OutcomeUnknown, type SettledPayment } from "../../src/wallet/wallet.js";
import { closing, ORDER, served } from "./rig.js";

async function direct() {
  const bank = new PlayBank({ clock: systemClock, fee: () => 7 });
  bank.deposit("customer", 100_000);
  const faults: PlayFaults = {};
  return { bank, faults, open: (account: string) => closing(new PlayWallet(bank, account, faults)) };
}

let printed: unknown[] = [];
beforeEach(() => {
  printed = [];
  for (const level of ["debug", "info", "log", "warn", "error"] as const) {
    vi.spyOn(console, level).mockImplementation((...words) => void printed.push(words));
  }
});
afterEach(() => {
  vi.restoreAllMocks();
  expect(printed).toEqual([]);
});

describe.each([
  ["the direct wallet", direct],
  ["NWC with both schemes", () => served()],
  ["NWC with NIP-04", () => served({ schemes: ["nip04"] })],
  ["NWC with NIP-44", () => served({ schemes: ["nip44"] })],
])("%s", (_, start) => {
  test("an invoice is made, paid, notified and looked up from both sides", async () => {
    const { open } = await start();
    const [shop, customer] = [open("shop"), open("customer")];
    const notified: SettledPayment[] = [];
    shop.onSettled((settlement) => notified.push(settlement));
    const invoice = await shop.makeInvoice(ORDER);
    expect(invoice).toEqual(readInvoice(invoice.bolt11));
    expect(invoice).toMatchObject({ msats: 21_000, expiresAt: invoice.createdAt + ORDER.ttl });
    expect(await shop.lookup(invoice.hash)).toEqual({ state: "open", direction: "incoming" });
    expect(await customer.lookup(invoice.hash)).toEqual({ state: "unknown" });

    const { preimage = "", feeMsats } = await customer.pay(invoice.bolt11);
    expect([hash("sha256", Buffer.from(preimage, "hex")), feeMsats]).toEqual([invoice.hash, 7]);
    const settled = { state: "settled", hash: invoice.hash, msats: 21_000, preimage, description: ORDER.description };
    expect(await shop.lookup(invoice.hash)).toEqual({ ...settled, direction: "incoming", feeMsats: 0 });
    expect(await customer.lookup(invoice.hash)).toEqual({ ...settled, direction: "outgoing", feeMsats: 7 });
    await expect.poll(() => notified[0]).toMatchObject(settled);
    expect([await shop.balance(), await customer.balance()]).toEqual([21_000, 78_993]);
    await expect(customer.pay(invoice.bolt11)).rejects.toMatchObject({ code: "PAYMENT_FAILED" });
  });

  test("it has a stable id and reports its methods", async () => {
    const { open } = await start();
    expect(open("shop").id).toBe(open("shop").id);
    expect(open("shop").id).not.toBe(open("customer").id);
    expect(await open("shop").info()).toEqual({ methods: expect.arrayContaining(["make_invoice"]), notifies: true });
  });

  test("refusals are distinct from unknown outcomes", async () => {
    const { open, faults } = await start();
    const shop = open("shop");
    const { bolt11, hash } = await shop.makeInvoice(ORDER);
    await expect(open("pauper").pay(bolt11)).rejects.toMatchObject({
      name: "WalletRefusal",
      code: "INSUFFICIENT_BALANCE",
    });
    faults.refuse = () => "RATE_LIMITED";
    await expect(shop.lookup(hash)).rejects.toMatchObject({ name: "WalletRefusal", code: "RATE_LIMITED" });
    faults.refuse = () => "INTERNAL";
    await expect(shop.lookup(hash)).rejects.toThrow(OutcomeUnknown);
    await expect(shop.pay(bolt11)).rejects.toMatchObject({ code: "PAYMENT_FAILED" });
    await expect(shop.pay(bolt11, AbortSignal.abort())).rejects.toMatchObject({ code: "NOT_SENT" });
  });

  test("late and doubled replies reach the right callers", async () => {
    const { open, faults } = await start();
    let count = 0;
    faults.reply = () => (count++ % 2 ? [0, 0] : [20, 30]);
    const shop = open("shop");
    const amounts = Array.from({ length: 20 }, (_, index) => index + 1);
    const invoices = await Promise.all(amounts.map((msats) => shop.makeInvoice({ ...ORDER, msats })));
    expect(invoices.map(({ msats }) => msats)).toEqual(amounts);
  });

  test("closing ends a wait, and what follows is not sent", async () => {
    const { open, faults } = await start();
    const shop = open("shop");
    const lose = vi.fn(() => true);
    faults.loseRequest = lose;
    const outcome = shop.balance().catch((error) => error);
    await expect.poll(() => lose).toHaveBeenCalled();
    shop.close();
    expect(await outcome).toBeInstanceOf(OutcomeUnknown);
    await expect(shop.balance()).rejects.toMatchObject({ code: "NOT_SENT" });
  });

  test("a payment whose reply is lost is found after a restart, and not sent again", async () => {
    const { bank, open, faults } = await start();
    const { bolt11 } = await open("shop").makeInvoice(ORDER);
    const attempts = new MemoryAttempts();
    const bill = { purpose: "job", bolt11, msats: 21_000, budget: new Budget(50_000) };
    const pay = (signal?: AbortSignal) =>
      new Payer({ wallet: open("customer"), attempts, clock: systemClock }).pay(bill, signal);
    faults.reply = (method) => (method === "pay_invoice" ? [] : [0]);
    const stop = new AbortController();
    bank.onPayment(() => stop.abort());
    await expect(pay(stop.signal)).rejects.toMatchObject({ fault: "unknown" });
    expect(await pay()).toMatchObject({ msats: 21_000, feeMsats: 7 });
    expect([bank.payments.length, bank.repeats, bill.budget.used]).toEqual([1, [], 21_007]);
  });
});
