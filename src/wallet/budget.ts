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
  /** The payments that are under way, each with the most that its fee is expected to be. */
  readonly #underWay = new Map<Promise<unknown>, number>();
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
   * Starts a payment, unless the fees of those under way might leave too little for it. Then it waits for them first.
   * NIP-47 cannot cap a fee, so this is what keeps all fees but the last within the limit. `pay` must reserve its amount
   * before its first `await`.
   * @internal
   */
  async inTurn<Paid>(msats: number, pay: () => Promise<Paid>, signal?: AbortSignal): Promise<Paid> {
    const reserved = (): number => [...this.#underWay.values()].reduce((sum, fee) => sum + fee, 0);
    while (msats <= this.left && msats > this.left - reserved() && !signal?.aborted) await this.#nextOutcome(signal);
    const payment = pay();
    this.#underWay.set(payment, feeReserve(msats));
    return payment.finally(() => this.#underWay.delete(payment));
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

  /** Resolves when one of the payments under way has ended, or the signal aborts. */
  #nextOutcome(signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      signal?.addEventListener("abort", wake);
      for (const payment of this.#underWay.keys()) payment.then(wake, wake);
    });
  }
}

/**
 * The highest routing fee to expect for an amount. It is LND's default limit, which is the amount itself up to 1,000
 * sats and 5% beyond, and at least the 10 sats that Alby Hub allows.
 */
export function feeReserve(msats: number): number {
  return Math.max(10_000, Math.min(msats, 1_000_000), Math.ceil(msats / 20));
}
