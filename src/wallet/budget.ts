import { SetupError } from "../base/errors.js";
import { isMsats } from "./untrusted.js";

/**
 * A limit on what all the calls that share it may spend together, fees included. It is kept in memory.
 *
 * @example
 * ```ts
 * import { Budget, type Client } from "openagents-node/client";
 *
 * declare const client: Client;
 *
 * const budget = new Budget(50_000);
 * await client.call(await client.find("shout"), { text: "hello" }, { budget });
 * console.log(budget.left);
 * ```
 */
export class Budget {
  /** The most that may be spent, in millisats. */
  readonly limit: number;
  /** What each payment counts as, by its hash. */
  readonly #costs = new Map<string, number>();
  #used = 0;

  constructor(limit = 0) {
    if (!isMsats(limit)) throw new SetupError(`A budget must be a whole number of millisats, 0 or more, not ${limit}.`);
    this.limit = limit;
  }

  /** The millisats that are spent, or reserved for payments whose outcome is not known yet. */
  get used(): number {
    return this.#used;
  }

  /** The millisats that can still be spent. */
  get left(): number {
    return Math.max(0, this.limit - this.#used);
  }

  /**
   * Reserves an amount, and returns a function to call once to release it. Returns `undefined` if too little is left.
   * @internal
   */
  reserve(msats: number): (() => void) | undefined {
    if (msats > this.left) return undefined;
    this.#used += msats;
    return () => {
      this.#used -= msats;
    };
  }

  /**
   * Records what a payment costs, replacing any earlier estimate for it.
   * @internal
   */
  count(hash: string, msats: number): void {
    this.#used += msats - (this.#costs.get(hash) ?? 0);
    this.#costs.set(hash, msats);
  }
}
