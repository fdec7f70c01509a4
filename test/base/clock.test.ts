import { getEventListeners } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { DAY, repeat, sleep, systemClock, toSeconds } from "../../src/base/clock.js";
import { FakeClock } from "../support/fake-clock.js";

test.each([0, 1])("the system clock runs a task after %d ms, unless it is cancelled", async (delay) => {
  const cancelled = vi.fn();
  systemClock.after(delay, cancelled)();
  await new Promise<void>((resolve) => systemClock.after(delay, resolve));
  expect(cancelled).not.toHaveBeenCalled();
});

test("the system clock keeps a delay that is too long for setTimeout", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const [task, cancelled] = [vi.fn(), vi.fn()];
  systemClock.after(60 * DAY, task);
  const cancel = systemClock.after(60 * DAY, cancelled);
  vi.advanceTimersByTime(60 * DAY - 1);
  expect(task).not.toHaveBeenCalled();
  cancel();
  vi.advanceTimersByTime(1);
  expect(task).toHaveBeenCalledOnce();
  expect(cancelled).not.toHaveBeenCalled();
});

test("the system's monotonic clock counts whole milliseconds, which a database can store", () => {
  expect(systemClock.monotonic()).toSatisfy(Number.isInteger);
});

test("toSeconds rounds down", () => {
  expect([999, 1000, 1999].map(toSeconds)).toEqual([0, 1, 1]);
});

test("sleep ends on time or on abort, and leaves no timer or listener", async () => {
  const clock = new FakeClock();
  const controller = new AbortController();
  const woken: number[] = [];
  const sleeps = [10, 1000].map((delay) => sleep(clock, delay, controller.signal).then(() => woken.push(delay)));
  await clock.advance(10);
  expect(woken).toEqual([10]);
  controller.abort();
  await Promise.all([...sleeps, sleep(clock, 1000, controller.signal)]);
  expect(clock.pending).toBe(0);
  expect(getEventListeners(controller.signal, "abort")).toEqual([]);
});

test("repeat pauses before each run, never overlaps, and stops on abort", async () => {
  const clock = new FakeClock(0);
  const controller = new AbortController();
  const starts: number[] = [];
  const repeating = repeat(clock, 10, controller.signal, () => {
    starts.push(clock.now());
    return sleep(clock, 25);
  });
  await clock.advance(110);
  controller.abort();
  await repeating;
  expect(starts).toEqual([10, 45, 80]);
});
