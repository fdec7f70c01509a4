import type { PayResult } from "./wallet.js";

/** How an attempt to pay turned out. */
export type AttemptEnding = ({ state: "paid" } & PayResult) | { state: "failed"; reason: string };

/** The record of an attempt to pay an invoice. It is written before the wallet is asked. */
export interface Attempt {
  /** The idempotency key: what the payment is for, such as a request's id. */
  purpose: string;
  /** The invoice's payment hash, in hex. */
  hash: string;
  /** The invoice's amount, in millisats. */
  msats: number;
  /** When the invoice expires, in milliseconds since the epoch. */
  expiresAt: number;
  /** The `id` of the wallet that was asked, which is the only one that can look the payment up. */
  walletId: string;
  /** Missing while the outcome is unknown. */
  ending?: AttemptEnding;
}

/**
 * A write-ahead log of payments, which keeps a purpose or an invoice from being paid twice. `FileAttempts` keeps one in
 * a file; implement this to keep it elsewhere. A write must not resolve before it is durable.
 */
export interface Attempts {
  /** Returns the attempt for this purpose that has not failed, if there is one. */
  find(purpose: string): Promise<Attempt | undefined>;
  /**
   * Records an attempt and returns `undefined`, unless an earlier one conflicts with it. Then it returns that one: what
   * `find` would return, or else any attempt with the same hash. The check and the write must be one atomic step.
   */
  begin(attempt: Attempt): Promise<Attempt | undefined>;
  /** Records how an attempt turned out. Does nothing if it has an ending already. */
  end(hash: string, ending: AttemptEnding): Promise<void>;
}

/** Keeps attempts in memory, for payments whose record need not outlive the process. */
export class MemoryAttempts implements Attempts {
  readonly #byHash = new Map<string, Attempt>();
  readonly #byPurpose = new Map<string, Attempt>();

  async find(purpose: string): Promise<Attempt | undefined> {
    return structuredClone(this.#byPurpose.get(purpose));
  }

  async begin(attempt: Attempt): Promise<Attempt | undefined> {
    const earlier = this.#byPurpose.get(attempt.purpose) ?? this.#byHash.get(attempt.hash);
    if (earlier) return structuredClone(earlier);
    const kept = { ...attempt };
    this.#byHash.set(kept.hash, kept);
    this.#byPurpose.set(kept.purpose, kept);
    return undefined;
  }

  /** Returns every attempt, oldest first. */
  list(): Attempt[] {
    return [...this.#byHash.values()];
  }

  async end(hash: string, ending: AttemptEnding): Promise<void> {
    const attempt = this.#byHash.get(hash);
    if (!attempt || attempt.ending) return;
    attempt.ending = ending;
    if (ending.state === "failed") this.#byPurpose.delete(attempt.purpose);
  }
}
