import { setImmediate } from "node:timers/promises";
import type { Clock } from "../../src/base/clock.js";

/** A clock that moves only when told to. Tasks due at the same time run in the order in which they were set. */
export class FakeClock implements Clock {
  #elapsed = 0;
  #start: number;
  #timers: { at: number; task: () => void }[] = [];

  constructor(start = Date.UTC(2030, 0, 1)) {
    this.#start = start;
  }

  /** How many tasks are set and have not run. */
  get pending() {
    return this.#timers.length;
  }

  now() {
    return this.#start + this.#elapsed;
  }

  monotonic() {
    return this.#elapsed;
  }

  /** Sets the wall clock forward, or back by a negative amount. No time passes, and no task falls due. */
  step(amount: number) {
    this.#start += amount;
  }

  after(delay: number, task: () => void) {
    const timer = { at: this.#elapsed + Math.max(0, delay), task };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return () => {
      const index = this.#timers.indexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  }

  /** Runs every task that falls due, and lets the promises that each one settles run before the next. */
  async advance(duration: number) {
    const end = this.#elapsed + duration;
    await setImmediate();
    for (let next = this.#timers[0]; next && next.at <= end; next = this.#timers[0]) {
      this.#timers.shift();
      this.#elapsed = next.at;
      next.task();
      await setImmediate();
    }
    this.#elapsed = end;
  }
}
