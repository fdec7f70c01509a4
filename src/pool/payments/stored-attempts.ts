import type { Store } from "../../store/store.js";
import type { Attempt, AttemptEnding, Attempts } from "../../wallet/attempts.js";

/** One payer's payment attempts, stored by the pool so that they survive a crash. No payer can see or end another's. */
export class StoredAttempts implements Attempts {
  readonly #store: Store;
  readonly #scope: string;

  /** `scope` names what the payer is entitled to pay for, such as one of its requests. */
  constructor(store: Store, scope: string) {
    this.#store = store;
    this.#scope = scope;
  }

  async find(purpose: string): Promise<Attempt | undefined> {
    return parse(await this.#store.read((tables) => tables.attempts.forPurpose(this.#key(purpose))));
  }

  begin(attempt: Attempt): Promise<Attempt | undefined> {
    const purpose = this.#key(attempt.purpose);
    return this.#store.write(async (tx) => {
      const rows = tx.attempts;
      if (await rows.add(attempt.hash, purpose, JSON.stringify({ ...attempt, scope: this.#scope }))) return undefined;
      const earlier = parse((await rows.forPurpose(purpose)) ?? (await rows.lock(attempt.hash)));
      // The invoice was used in another scope. Report it as used for a different purpose, even if the names are equal.
      return earlier?.scope === this.#scope ? earlier : { ...attempt, purpose: "" };
    });
  }

  end(hash: string, ending: AttemptEnding): Promise<void> {
    return this.#store.write(async (tx) => {
      const attempt = parse(await tx.attempts.lock(hash));
      if (attempt?.scope !== this.#scope || attempt.ending) return;
      const purpose = ending.state === "failed" ? null : this.#key(attempt.purpose);
      await tx.attempts.update(hash, purpose, JSON.stringify({ ...attempt, ending }));
    });
  }

  #key(purpose: string): string {
    return JSON.stringify([this.#scope, purpose]);
  }
}

function parse(record?: string): (Attempt & { scope: string }) | undefined {
  return record ? JSON.parse(record) : undefined;
}
