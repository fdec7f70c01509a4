export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** Given more than this, about 25 days, `setTimeout` fires at once. */
const LONGEST_TIMEOUT = 2 ** 31 - 1;

export type Cancel = () => void;

/** The source of all times and timers, in milliseconds. It is injected, so that the simulation can replace it. */
export interface Clock {
  /** The wall clock, for dates. It may be wrong, and may step in either direction when it is corrected. */
  now(): number;
  /**
   * A clock that never steps, for durations. Its zero is arbitrary, so a reading means nothing to another process. It
   * counts whole milliseconds, since durations are added to times that PostgreSQL stores as integers.
   */
  monotonic(): number;
  /** Runs a task after a delay. With a delay of 0, it runs once the I/O that has already arrived is handled. */
  after(delay: number, task: () => void): Cancel;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => Math.floor(performance.now()),
  after(delay, task) {
    if (delay <= 0) {
      const immediate = setImmediate(task);
      return () => clearImmediate(immediate);
    }
    const wait = (left: number): ReturnType<typeof setTimeout> =>
      left > LONGEST_TIMEOUT
        ? setTimeout(() => {
            timeout = wait(left - LONGEST_TIMEOUT);
          }, LONGEST_TIMEOUT)
        : setTimeout(task, left);
    let timeout = wait(delay);
    return () => clearTimeout(timeout);
  },
};

/** Converts to whole seconds, which is how Nostr events are dated. */
export function toSeconds(milliseconds: number): number {
  return Math.floor(milliseconds / SECOND);
}

/** The number of the minute, counted from the epoch. */
export function minuteOf(time: number): number {
  return Math.floor(time / MINUTE);
}

/** Resolves after the delay, or as soon as the signal aborts. */
export function sleep(clock: Clock, delay: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const wake = (): void => {
      cancel();
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const cancel = clock.after(delay, wake);
    signal?.addEventListener("abort", wake);
  });
}

/** Runs a task again and again until the signal aborts, with a pause before each run. Runs never overlap. */
export async function repeat(clock: Clock, pause: number, signal: AbortSignal, task: () => unknown): Promise<void> {
  for (;;) {
    await sleep(clock, pause, signal);
    if (signal.aborted) return;
    await task();
  }
}

/** Returns the wall clock's time minus the monotonic one. It changes only when the wall clock steps. */
export function offsetOf(clock: Clock): number {
  return clock.now() - clock.monotonic();
}
