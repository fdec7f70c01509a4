import { type Clock, SECOND, sleep } from "../base/clock.js";

/** The safety net under a wake-up that another process sent and this one did not hear. */
const RECHECK = 5 * SECOND;

/** Long polls, by the names of what they wait for. */
export class Waiters {
  readonly #clock: Clock;
  readonly #waiting = new Map<string, Set<AbortController>>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  wake(name: string): void {
    for (const waiter of this.#waiting.get(name) ?? []) waiter.abort();
  }

  /** Looks, and looks again at each wake-up, until it sees enough or the time is up. Gives what it saw last. */
  async until<Sight>(
    names: readonly string[],
    look: () => Promise<Sight>,
    enough: (sight: Sight) => boolean,
    wait: number,
    signal: AbortSignal,
  ): Promise<Sight> {
    const deadline = this.#clock.now() + wait;
    for (;;) {
      // It waits from before it looks, so that nothing can happen unheard in between.
      const waiter = new AbortController();
      const wake = (): void => waiter.abort();
      signal.addEventListener("abort", wake);
      for (const name of names) this.#waiting.set(name, (this.#waiting.get(name) ?? new Set()).add(waiter));
      try {
        const sight = await look();
        const left = deadline - this.#clock.now();
        if (enough(sight) || left <= 0 || signal.aborted) return sight;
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
