import { appendFileSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { HOUR, MINUTE } from "../../src/base/clock.js";
import { PlayBank, type PlayFaults, PlayWallet } from "../../src/testing/play-wallet/index.js";
import { MemoryAttempts } from "../../src/wallet/attempts.js";
import { Budget } from "../../src/wallet/budget.js";
import { FileAttempts } from "../../src/wallet/file-attempts.js";
import { Payer } from "../../src/wallet/payer.js";
import { FakeClock } from "../support/fake-clock.js";
import { ORDER } from "./rig.js";

function rig(faults: PlayFaults = {}, limit = 50_000) {
  const clock = new FakeClock();
  const bank = new PlayBank({ clock, fee: () => 7 });
  bank.deposit("customer", 1e6);
  bank.deposit("shop");
  const [wallet, attempts, budget] = [
    new PlayWallet(bank, "customer", faults),
    new MemoryAttempts(),
    new Budget(limit),
  ];
  const bill = (purpose = "job") => ({ purpose, bolt11: bank.issue("shop", ORDER).bolt11, msats: ORDER.msats, budget });
  return { clock, bank, wallet, attempts, budget, bill, payer: new Payer({ wallet, attempts, clock }) };
}

test("nothing is paid with no budget, against the quote, or after expiry", async () => {
  const { clock, bank, budget, bill, payer } = rig();
  await expect(payer.pay({ ...bill(), budget: undefined })).rejects.toThrow(
    "The price is 21000 msats, and the budget has 0 of 0 left",
  );
  await expect(payer.pay({ ...bill(), msats: 20_000 })).rejects.toThrow("for 21000 msats, but 20000 were quoted");
  await expect(payer.pay({ ...bill(), bolt11: "soon" })).rejects.toMatchObject({ fault: "invoice" });
  const stale = bill();
  await clock.advance(ORDER.ttl);
  await expect(payer.pay(stale)).rejects.toThrow("expired at");
  expect([bank.payments, budget.used]).toEqual([[], 0]);
});

test.each([-1, 0.5, Number.NaN])("%d is no budget", (limit) => {
  expect(() => new Budget(limit)).toThrow("whole number");
});

test("concurrent payments share a budget, fees included", async () => {
  const { bank, budget, bill, payer } = rig();
  const outcomes = await Promise.all(
    [..."abcd"].map((purpose) =>
      payer.pay(bill(purpose)).then(
        () => "paid",
        (error) => error.fault,
      ),
    ),
  );
  expect(outcomes).toEqual(["paid", "paid", "budget", "budget"]);
  expect([budget.used, bank.balance("customer")]).toEqual([42_014, 1e6 - 42_014]);
});

test("a purpose is paid once, and an invoice serves one purpose", async () => {
  const { bank, budget, bill, payer } = rig();
  const first = bill();
  const payment = await payer.pay(first);
  expect(await payer.pay(bill())).toEqual(payment);
  await expect(payer.pay({ ...first, purpose: "other" })).rejects.toThrow("already used");
  expect([bank.payments.length, bank.repeats, budget.used]).toEqual([1, [], 21_007]);
});

test("nothing is paid that could not be recorded", async () => {
  const { bank, attempts, budget, bill, payer } = rig();
  vi.spyOn(attempts, "begin").mockRejectedValue(new Error("disk full"));
  await expect(payer.pay(bill())).rejects.toThrow("disk full");
  expect([bank.payments, budget.used]).toEqual([[], 0]);
});

test.each(["QUOTA_EXCEEDED", "PAYMENT_FAILED"])("%s frees the budget and the purpose", async (code) => {
  const { budget, bill, payer } = rig({ refuse: vi.fn().mockReturnValueOnce(code) });
  await expect(payer.pay(bill())).rejects.toMatchObject({ fault: "failed", message: expect.stringContaining(code) });
  expect(budget.used).toBe(0);
  expect(await payer.pay(bill())).toMatchObject({ msats: 21_000 });
});

test("a request that is held up keeps its budget, and is found when it arrives", async () => {
  const { clock, bank, budget, bill, payer } = rig({ loseRequest: (method) => method === "pay_invoice" });
  const held = bill();
  const payment = payer.pay(held);
  await clock.advance(5 * MINUTE);
  expect(budget.used).toBe(22_000);
  bank.pay("customer", held.bolt11);
  await clock.advance(MINUTE);
  expect([(await payment).feeMsats, budget.used]).toEqual([7, 21_007]);
});

test("an open attempt is left open by another wallet, and by one that may not look up", async () => {
  const faults: PlayFaults = { refuse: (method) => (method === "pay_invoice" ? "INTERNAL" : "RESTRICTED") };
  const { clock, bank, attempts, bill, payer } = rig(faults);
  await expect(payer.pay(bill())).rejects.toMatchObject({ fault: "unknown" });
  const other = new Payer({ wallet: new PlayWallet(bank, "other"), attempts, clock });
  await expect(other.pay(bill())).rejects.toThrow("Only the wallet that it was sent to");
});

test("whatever is lost, the budget equals the bank's ledger and nothing is paid twice", async () => {
  const purposes = fc.array(fc.constantFrom(..."abcde"), { minLength: 1, maxLength: 8 });
  const property = fc.asyncProperty(
    purposes,
    fc.array(fc.nat(3), { maxLength: 30, size: "max" }),
    async (wanted, dice) => {
      const faults: PlayFaults = { loseRequest: () => dice.pop() === 0, reply: () => (dice.pop() === 0 ? [] : [100]) };
      const { clock, bank, budget, bill, payer } = rig(faults, 100_000);
      const outcomes = Promise.allSettled(
        wanted.map(async (purpose) => `${purpose} ${(await payer.pay(bill(purpose))).hash}`),
      );
      await clock.advance(HOUR);
      const paid = new Set((await outcomes).flatMap((outcome) => ("value" in outcome ? [outcome.value] : [])));
      expect(new Set([...paid].map((line) => line[0])).size).toBe(paid.size);
      expect([bank.payments.length, bank.repeats, budget.used]).toEqual([
        paid.size,
        [],
        1e6 - bank.balance("customer"),
      ]);
      expect(budget.used).toBeLessThanOrEqual(budget.limit);
    },
  );
  await fc.assert(property, { seed: 47, numRuns: 60 });
});

function journal() {
  const folder = mkdtempSync(join(tmpdir(), "attempts-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, "payments.jsonl");
}

const attempt = (hash: string, purpose = "job") => ({ purpose, hash, msats: 1, expiresAt: 1, walletId: "w" });

describe.each([
  ["in memory", () => new MemoryAttempts()],
  ["in a file", () => new FileAttempts(journal())],
])("attempts %s", (_, make) => {
  test("of many concurrent attempts, one is first", async () => {
    const attempts = make();
    const earlier = await Promise.all([..."aabbcc"].map((hash) => attempts.begin(attempt(hash))));
    expect(earlier.filter(Boolean)).toEqual(Array(5).fill(await attempts.find("job")));
  });

  test("a failure frees the purpose but not the invoice, and the first ending stands", async () => {
    const attempts = make();
    await attempts.begin(attempt("a"));
    await attempts.end("a", { state: "failed", reason: "no route" });
    expect(await attempts.find("job")).toBeUndefined();
    expect(await attempts.begin(attempt("a"))).toMatchObject({ ending: { state: "failed" } });
    expect(await attempts.begin(attempt("b"))).toBeUndefined();
    await attempts.end("b", { state: "paid", feeMsats: 2 });
    await attempts.end("b", { state: "failed", reason: "late" });
    expect(await attempts.find("job")).toEqual({ ...attempt("b"), ending: { state: "paid", feeMsats: 2 } });
  });
});

test("the journal is private, and outlives a restart and a torn line", async () => {
  const path = journal();
  await new FileAttempts(path).begin(attempt("a"));
  appendFileSync(path, '\r\n{"begin":{"purp');
  await new FileAttempts(path).begin(attempt("b", "other"));
  const attempts = new FileAttempts(path);
  expect([await attempts.find("job"), await attempts.find("other")]).toEqual([attempt("a"), attempt("b", "other")]);
  expect(statSync(path).mode & 0o777).toBe(0o600);
});
