import type { Offer } from "../../rpc/stream.js";

/** A job that a poll has brought, and that a runner has been offered or is to be. */
export interface Claim extends Pick<Offer, "runner" | "retries"> {
  job: NonNullable<Offer["job"]>;
  /** The pool has given it to this node. */
  accepted: boolean;
}

/** What a polling node must remember from one connection to the next, since its pool does not. */
export class Claims {
  readonly byToken = new Map<string, Claim>();
  /** The jobs that are to run again here, each with its time. A pool that is polled takes none back. */
  readonly retries = new Map<Claim, number>();
  /** For each runner, the jobs that it has declined, with their expiry. */
  readonly #declined = new Map<string, Map<string, number>>();

  decline({ runner, job }: Claim): void {
    this.#declined.set(runner, (this.#declined.get(runner) ?? new Map()).set(job.id, job.expiration));
  }

  /** The jobs that a runner's poll must not bring, or it would bring them again and again. */
  excluded(runner: string, now: number): string[] {
    const declined = this.#declined.get(runner) ?? new Map<string, number>();
    for (const [id, expiration] of declined) if (expiration <= now) declined.delete(id);
    return [...declined.keys(), ...[...this.byToken.values()].map(({ job }) => job.id)];
  }
}
