import { join } from "node:path";
import { expect, test } from "vitest";
import { DAY, HOUR, systemClock } from "../../src/base/clock.js";
import { PlayBank, PlayWallet } from "../../src/testing/play-wallet/index.js";
import { type Attempts, MemoryAttempts } from "../../src/wallet/attempts.js";
import { Budget } from "../../src/wallet/budget.js";
import { DailyBudget } from "../../src/wallet/daily-budget.js";
import { FileAttempts } from "../../src/wallet/file-attempts.js";
import { Payer } from "../../src/wallet/payer.js";
import { scratchDir } from "../support/rig.js";

const FUNDS = 1_000_000;

function rig(fee: number) {
  const bank = new PlayBank({ clock: systemClock, fee: () => fee });
  bank.deposit("customer", FUNDS);
  bank.deposit("shop");
  const wallet = new PlayWallet(bank, "customer", { reply: () => [5] });
  const pay = (attempts: Attempts, budget = new Budget(FUNDS)) => {
    const { hash, bolt11, msats } = bank.issue("shop", { msats: 1000, description: "", ttl: HOUR });
    return new Payer({ wallet, attempts, clock: systemClock }).pay({ purpose: hash, bolt11, msats, budget }).then(
      () => "paid",
      (error) => error.fault,
    );
  };
  return { pay, spent: () => FUNDS - bank.balance("customer") };
}

test.each([
  [0, 10_000],
  [9000, 20_000],
])("ten payments at once with a fee of %i pass a budget by one fee at most, and use it up", async (fee, total) => {
  const { pay, spent } = rig(fee);
  const [attempts, budget] = [new MemoryAttempts(), new Budget(20_000)];
  await Promise.all(Array.from({ length: 10 }, () => pay(attempts, budget)));
  expect([spent(), budget.used]).toEqual([total, total]);
});

test("a daily budget holds across processes and restarts, and is renewed the next day", async () => {
  const { pay, spent } = rig(4000);
  const path = join(scratchDir(), "payments.jsonl");
  const start = (now = 100 * DAY) =>
    new DailyBudget(new FileAttempts(path), 10_000, { ...systemClock, now: () => now });
  expect(await pay(new FileAttempts(path))).toBe("paid");
  const outcomes = await Promise.all([1, 2, 3, 4].map(() => pay(start())));
  expect([outcomes.sort(), spent()]).toEqual([["budget", "budget", "paid", "paid"], 15_000]);
  expect([await pay(start(101 * DAY - 1)), await pay(start(101 * DAY))]).toEqual(["budget", "paid"]);
});
