import { type Clock, SECOND, sleep } from "./clock.js";

/** A wake-up from another process can be lost, so a poll also reads again this often. */
const RECHECK = 5 * SECOND;
/** With no reason, an abort makes an error with a stack trace, which costs more than most reads. */
const WOKEN = "woken";

/** Long polling: calls that wait until something has changed. Each waits under the names of the things it watches. */
export class LongPolls {
  readonly #clock: Clock;
  readonly #waiting = new Map<string, Set<AbortController>>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Makes every poll that watches this name read again. */
  wake(name: string): void {
    for (const waiter of this.#waiting.get(name) ?? []) waiter.abort(WOKEN);
  }

  /** Reads, and reads again at each wake-up, until the value is enough or `wait` has passed. Returns the last value. */
  async until<Value>(
    names: readonly string[],
    read: () => Promise<Value>,
    enough: (value: Value) => boolean,
    wait: number,
    signal: AbortSignal,
  ): Promise<Value> {
    const deadline = this.#clock.monotonic() + wait;
    for (;;) {
      // Register before reading, so that a change during the read is not missed.
      const waiter = new AbortController();
      const wake = (): void => waiter.abort(WOKEN);
      signal.addEventListener("abort", wake);
      for (const name of names) this.#waiting.set(name, (this.#waiting.get(name) ?? new Set()).add(waiter));
      try {
        const value = await read();
        const left = deadline - this.#clock.monotonic();
        if (enough(value) || left <= 0 || signal.aborted) return value;
        await sleep(this.#clock, Math.min(left, RECHECK), waiter.signal);
      } finally {
        signal.removeEventListener("abort", wake);
        for (const name of names) this.#forget(name, waiter);
      }
    }
  }

  #forget(name: string, waiter: AbortController): void {
    const waiters = this.#waiting.get(name);
    if (waiters?.delete(waiter) && waiters.size === 0) this.#waiting.delete(name);
  }
}
