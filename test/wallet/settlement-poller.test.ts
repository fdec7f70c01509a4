import { expect, test, vi } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import {
  PlayBank,
  type PlayFaults,
  PlayWallet,
  WALLET_DIALECTS,
  type WalletDialect,
} from "../../src/testing/play-wallet/index.js";
import { EXPIRY_GRACE } from "../../src/wallet/payment-proof.js";
import { SettlementPoller } from "../../src/wallet/settlement-poller.js";
import { FakeClock } from "../support/fake-clock.js";
import { ORDER } from "./rig.js";

function rig(faults: PlayFaults = {}, dialect?: WalletDialect) {
  const clock = new FakeClock();
  const bank = new PlayBank({ clock });
  bank.deposit("customer", 1e9);
  const wallet = new PlayWallet(bank, "shop", faults, dialect);
  const [lookup, settled, closed] = [vi.spyOn(wallet, "lookup"), vi.fn(), vi.fn()];
  const watch = new SettlementPoller({ wallet, clock, log: silentLogger, settled, closed });
  const add = (ttl = ORDER.ttl) => {
    const invoice = bank.issue("shop", { ...ORDER, ttl });
    watch.add(invoice);
    return { ...invoice, pay: () => bank.pay("customer", invoice.bolt11) };
  };
  /** Adds invoices of an hour ago, as a restore does. All but every tenth are paid. Returns the hashes of the paid ones. */
  async function reopen(count: number) {
    const invoices = Array.from({ length: count }, () => bank.issue("shop", ORDER));
    const paid = invoices.filter((_, index) => index % 10 > 0);
    for (const { bolt11 } of paid) bank.pay("customer", bolt11);
    await clock.advance(HOUR);
    for (const invoice of invoices) watch.add(invoice);
    return paid.map(({ hash }) => hash).sort();
  }
  const settledHashes = () => settled.mock.calls.map(([{ hash }]) => hash).sort();
  return { clock, wallet, lookup, settled, closed, watch, add, reopen, settledHashes };
}

test("a notification settles an invoice once, with no lookup", async () => {
  const { clock, lookup, settled, watch, add } = rig({ notification: () => [0, 0, 50] });
  const invoice = add();
  watch.add(invoice);
  invoice.pay();
  await clock.advance(MINUTE);
  expect(settled.mock.calls).toEqual([[expect.objectContaining({ hash: invoice.hash, msats: ORDER.msats })]]);
  expect([lookup.mock.calls.length, watch.size, clock.pending]).toEqual([0, 0, 0]);
});

test("among 1,000 open invoices and with no notifications, a new one is found soon and none is starved", async () => {
  const { clock, lookup, settled, add } = rig({ notification: () => [] });
  const old = Array.from({ length: 1000 }, () => add(60 * MINUTE));
  // The rate of lookups starts low, and has reached its highest after three minutes.
  await clock.advance(4 * MINUTE);
  const young = add();
  await clock.advance(3 * SECOND);
  young.pay();
  await clock.advance(2 * SECOND);
  expect(settled).toHaveBeenCalledOnce();
  for (const invoice of old.slice(500, 510)) invoice.pay();
  await clock.advance(9 * MINUTE - 5 * SECOND);
  expect(settled).toHaveBeenCalledTimes(11);
  expect(new Set(lookup.mock.calls.map(([hash]) => hash)).size).toBe(1001);
  expect(lookup.mock.calls.length).toBeLessThanOrEqual(4 * 780);
});

test("an invoice closes only on a lookup begun after its expiry", async () => {
  const { clock, closed, add } = rig({ reply: () => [14 * SECOND] });
  const { hash } = add(10 * SECOND);
  await clock.advance(10 * SECOND + EXPIRY_GRACE + 13 * SECOND);
  expect(closed).not.toHaveBeenCalled();
  await clock.advance(MINUTE);
  expect(closed.mock.calls).toEqual([[hash]]);
});

test("a silent wallet closes nothing, and what was paid meanwhile is found", async () => {
  const faults: PlayFaults = { reply: () => [], notification: () => [] };
  const { clock, settled, closed, add } = rig(faults);
  add(MINUTE).pay();
  const unpaid = add(MINUTE);
  await clock.advance(30 * MINUTE);
  expect(closed).not.toHaveBeenCalled();
  faults.reply = undefined;
  await clock.advance(2 * MINUTE);
  expect([settled.mock.calls.length, closed.mock.calls]).toEqual([1, [[unpaid.hash]]]);
});

test("a report that fails is made again", async () => {
  const { clock, settled, watch, add } = rig();
  settled.mockRejectedValueOnce(new Error("the pool is away"));
  add().pay();
  await clock.advance(MINUTE);
  expect([settled.mock.calls.length, watch.size]).toEqual([2, 0]);
});

test("nothing is reported of a removed invoice, or after a stop", async () => {
  const { clock, settled, watch, add } = rig({ reply: () => [5 * SECOND] });
  const [removed, kept] = [add(), add()];
  watch.remove(removed.hash);
  removed.pay();
  await clock.advance(2 * SECOND);
  watch.stop();
  kept.pay();
  await clock.advance(0);
  expect([settled.mock.calls, clock.pending]).toEqual([[], 0]);
});

test.each([2 * HOUR, -2 * HOUR])(
  "a clock that steps by %i ms neither closes an invoice nor delays it",
  async (step) => {
    const { clock, lookup, settled, closed, watch } = rig();
    lookup.mockResolvedValue({ state: "pending", direction: "incoming" });
    watch.add({ hash: "open", createdAt: clock.now(), expiresAt: clock.now() + 10 * MINUTE });
    clock.step(step);
    await clock.advance(10 * MINUTE);
    expect(closed).not.toHaveBeenCalled();
    await clock.advance(MINUTE);
    expect([settled.mock.calls, closed.mock.calls]).toEqual([[], [["open"]]]);
  },
);

test("among 1,000 reopened invoices, a new one is found soon even if it is not the newest", async () => {
  const { clock, add, reopen, settledHashes } = rig({ notification: () => [] });
  await reopen(1000);
  const invoice = add();
  for (let n = 0; n < 6; n++) {
    add();
    await clock.advance(5 * SECOND);
    if (n === 0) invoice.pay();
  }
  expect(settledHashes()).toContain(invoice.hash);
});

test.each(WALLET_DIALECTS)("%s: the payments of 500 reopened invoices are found in a minute", async (dialect) => {
  const { clock, reopen, settledHashes } = rig({ notification: () => [] }, dialect);
  const paid = await reopen(500);
  await clock.advance(MINUTE);
  expect(settledHashes()).toEqual(paid);
});

test("reopened invoices leave room for new ones in a wallet's rate limit", async () => {
  const { clock, wallet, reopen } = rig({ notification: () => [] }, "coinos");
  await reopen(1000);
  await clock.advance(20 * SECOND);
  const invoice = wallet.makeInvoice(ORDER).catch((error) => error);
  await clock.advance(SECOND);
  expect(await invoice).toHaveProperty("bolt11");
});

test.each([undefined, "RESTRICTED", "INTERNAL"])(
  "every reopened invoice is settled or closed, if the history is refused with %s",
  async (code) => {
    const refuse = (method: string) => (method === "list_transactions" ? code : undefined);
    const { clock, closed, reopen, settledHashes } = rig({ notification: () => [], refuse });
    const paid = await reopen(100);
    await clock.advance(3 * MINUTE);
    expect([settledHashes(), closed.mock.calls.length]).toEqual([paid, 10]);
  },
);
