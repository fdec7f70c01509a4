import { expect, test, vi } from "vitest";
import { MINUTE, SECOND, sleep } from "../../src/base/clock.js";
import { Mutex } from "../../src/base/mutex.js";
import { retry } from "../../src/base/retry.js";
import { waitAtMost, withTimeout } from "../../src/base/timeout.js";
import { FakeClock } from "../support/fake-clock.js";

test("a mutex runs tasks one at a time and in order, also after one has failed", async () => {
  const clock = new FakeClock();
  const mutex = new Mutex();
  const steps: string[] = [];
  const task = (name: string, duration: number) =>
    mutex.run(async () => {
      steps.push(`${name} starts`);
      await sleep(clock, duration);
      steps.push(`${name} ends`);
      if (name === "slow") throw new Error("failed");
      return name;
    });
  const results = Promise.allSettled([task("slow", 20), task("quick", 1)]);
  await clock.advance(SECOND);
  expect(await results).toMatchObject([{ reason: { message: "failed" } }, { value: "quick" }]);
  expect(steps).toEqual(["slow starts", "slow ends", "quick starts", "quick ends"]);
});

test("retry pauses between attempts, and throws the first error that is not to be retried", async () => {
  const clock = new FakeClock();
  const attempt = vi.fn(() => Promise.reject(new Error("down")));
  const failure = retry(clock, attempt, { when: (_, failures) => failures < 3 }).catch((error) => error.message);
  await clock.advance(1);
  expect(attempt).toHaveBeenCalledTimes(1);
  await clock.advance(MINUTE);
  expect(await failure).toBe("down");
  expect(attempt).toHaveBeenCalledTimes(3);
});

test("retry stops during a pause when its signal aborts", async () => {
  const clock = new FakeClock();
  const stop = new AbortController();
  const retrying = retry(clock, () => Promise.reject(new Error("down")), { when: () => true, signal: stop.signal });
  await clock.advance(1);
  stop.abort(new Error("stopped"));
  await expect(retrying).rejects.toThrow("stopped");
  expect(clock.pending).toBe(0);
});

test("withTimeout aborts late work with the reason that it was given", async () => {
  const clock = new FakeClock();
  const work = (signal: AbortSignal) => sleep(clock, MINUTE, signal).then(() => signal.reason.message);
  const reason = withTimeout(clock, SECOND, work, "Too late.");
  await clock.advance(SECOND);
  expect(await reason).toBe("Too late.");
});

test("waitAtMost returns a result that is in time, and otherwise undefined, and leaves no timer", async () => {
  const clock = new FakeClock();
  const never = new Promise(() => {});
  expect(await waitAtMost(clock, SECOND, Promise.resolve("done"))).toBe("done");
  expect(await waitAtMost(clock, SECOND, never, AbortSignal.abort())).toBeUndefined();
  expect(clock.pending).toBe(0);
  const late = waitAtMost(clock, SECOND, never);
  await clock.advance(SECOND);
  expect(await late).toBeUndefined();
});
