import { describe, expect, test } from "vitest";
import { StoredAttempts } from "../../src/pool/payments/stored-attempts.js";
import type { StoredPayment } from "../../src/store/tables/payment-table.js";
import { AWKWARD, DATABASES, openStore } from "../store/rig.js";

const TIME = Date.UTC(2030, 0, 1);

function payment(hash: string, fields: Partial<StoredPayment> = {}): StoredPayment {
  const names = { job: "job", wallet: "wallet", runner: AWKWARD, customer: "customer" };
  return { ...names, hash, state: "open", msats: 2 ** 50, time: TIME, ...fields };
}

describe.for(DATABASES)("on $name", ({ use }) => {
  const fresh = use();

  test("a payment is stored once, and found by its hash, job, events and state", async () => {
    const { store } = await openStore(await fresh());
    const [a, b] = [payment("a", { askedIn: "asked", result: "result" }), payment("b", { time: TIME - 1 })];
    const [closed, owed] = [payment("c", { job: "other", state: "closed" }), { ...a, state: "owed" as const }];
    await store.write(async (tx) => {
      const { payments } = tx;
      for (const one of [a, b, closed]) expect(await payments.add(one)).toBe(true);
      expect(await payments.add({ ...a, job: "other" })).toBe(false);
      expect([await payments.findByEvent("asked"), await payments.findByEvent("result")]).toEqual([a, a]);
      expect([await payments.inState("open", "wallet"), await payments.inState("open", "other")]).toEqual([[b, a], []]);
      await payments.update(owed);
      expect([await payments.lock("a"), await payments.inState("owed", "wallet")]).toEqual([owed, [owed]]);
      await payments.prune(TIME);
      expect(await payments.find("c")).toEqual(closed);
      await payments.prune(TIME + 1);
      expect([await payments.ofJob("other"), await payments.lockOfJob("job")]).toEqual([[], [owed, b]]);
    });
  });

  test("a wallet has one watcher, until that one leaves or its lease ends", async () => {
    const { store } = await openStore(await fresh());
    await store.write(async (tx) => {
      const lease = (watcher: string, after: number) =>
        tx.walletLeases.lease("w", watcher, TIME + after, TIME + after + 10);
      expect([await lease("a", 0), await lease("b", 5), await lease("a", 5)]).toEqual([true, false, true]);
      expect([await lease("b", 14), await lease("b", 15)]).toEqual([false, true]);
      await tx.walletLeases.release("w", "a");
      expect(await lease("a", 16)).toBe(false);
      await tx.walletLeases.release("w", "b");
      expect(await lease("a", 16)).toBe(true);
    });
  });

  test("an allowance counts each job once, by account and day", async () => {
    const { store } = await openStore(await fresh());
    const spend = (job: string, account = "a", day = 1) =>
      store.write((tx) => tx.allowances.spend(job, account, day, 2));
    expect([await spend("1"), await spend("1"), await spend("2"), await spend("3")]).toEqual([true, true, true, false]);
    expect([await spend("1"), await spend("4", "b"), await spend("5", "a", 2)]).toEqual([true, true, true]);
  });

  test("an invoice is attempted once, and a purpose again only after a failure", async () => {
    const { store } = await openStore(await fresh());
    const [own, other] = [new StoredAttempts(store, "own"), new StoredAttempts(store, "other")];
    const first = { purpose: AWKWARD, hash: "1", msats: 1, expiresAt: TIME, walletId: "w" };
    const second = { ...first, hash: "2" };
    expect(await own.begin(first)).toBeUndefined();
    await other.end("1", { state: "failed", reason: "" });
    expect([await own.begin(second), await other.begin(first)]).toMatchObject([first, { purpose: "" }]);
    await own.end("1", { state: "failed", reason: "" });
    expect([await own.begin(second), await own.find(AWKWARD)]).toMatchObject([undefined, second]);
  });
});
