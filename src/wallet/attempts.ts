import type { PayResult } from "./wallet.js";

export type AttemptEnding = ({ state: "paid" } & PayResult) | { state: "failed"; reason: string };

/** That we set out to pay an invoice. */
export interface Attempt {
  /** What the payment is for. */
  purpose: string;
  hash: string;
  msats: number;
  expiresAt: number;
  walletId: string;
  /** Missing while the outcome is unknown. */
  ending?: AttemptEnding;
}

/** The record that keeps anything from being paid twice. A write resolves only once it is as durable as it will be. */
export interface Attempts {
  /** The attempt for this purpose that has not failed. */
  find(purpose: string): Promise<Attempt | undefined>;
  /** In one atomic step: gives what `find` would, or else any attempt with this hash, or else records this one. */
  begin(attempt: Attempt): Promise<Attempt | undefined>;
  /** An attempt's first ending stands. */
  end(hash: string, ending: AttemptEnding): Promise<void>;
}

/** For payments that need not outlive the process. */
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

  async end(hash: string, ending: AttemptEnding): Promise<void> {
    const attempt = this.#byHash.get(hash);
    if (!attempt || attempt.ending) return;
    attempt.ending = ending;
    if (ending.state === "failed") this.#byPurpose.delete(attempt.purpose);
  }
}
