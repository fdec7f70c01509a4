import type { Cancel } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { isMsats } from "./untrusted.js";

/** How many millisats may be spent, fees included, by all the payments that share it. */
export class Budget {
  readonly limit: number;
  readonly #costs = new Map<string, number>();
  #used = 0;

  constructor(limit = 0) {
    if (!isMsats(limit)) throw new SetupError(`A budget must be a whole number of millisats, 0 or more, not ${limit}.`);
    this.limit = limit;
  }

  /** Spent, or set aside for payments whose outcome is not known. */
  get used(): number {
    return this.#used;
  }

  get left(): number {
    return Math.max(0, this.limit - this.#used);
  }

  /** Sets an amount aside until the result is called, once. Gives nothing if so much is not left. */
  reserve(msats: number): Cancel | undefined {
    if (msats > this.left) return undefined;
    this.#used += msats;
    return () => {
      this.#used -= msats;
    };
  }

  /** Notes what a payment costs, in place of whatever was noted for it before. */
  count(hash: string, msats: number): void {
    this.#used += msats - (this.#costs.get(hash) ?? 0);
    this.#costs.set(hash, msats);
  }
}
