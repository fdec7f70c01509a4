import { type Clock, minuteOf } from "./clock.js";

/**
 * A fixed-window rate limiter: it allows so many uses a minute for each key, and so many in total. The total matters
 * because Nostr keys cost nothing to make.
 */
export class RateLimiter {
  readonly #clock: Clock;
  readonly #limitPerKey: number;
  readonly #totalLimit: number;
  readonly #usesByKey = new Map<string, number>();
  #total = 0;
  #minute = 0;

  constructor(clock: Clock, limitPerKey: number, totalLimit = Number.POSITIVE_INFINITY) {
    this.#clock = clock;
    this.#limitPerKey = limitPerKey;
    this.#totalLimit = totalLimit;
  }

  /** Returns whether the key has a use left in this minute, without counting one. */
  allows(key: string): boolean {
    const minute = minuteOf(this.#clock.monotonic());
    if (minute !== this.#minute) {
      this.#minute = minute;
      this.#total = 0;
      this.#usesByKey.clear();
    }
    return this.#total < this.#totalLimit && (this.#usesByKey.get(key) ?? 0) < this.#limitPerKey;
  }

  /** Counts one use. Returns false, and counts nothing, if none was left. */
  spend(key: string): boolean {
    if (!this.allows(key)) return false;
    this.#total++;
    this.#usesByKey.set(key, (this.#usesByKey.get(key) ?? 0) + 1);
    return true;
  }
}
