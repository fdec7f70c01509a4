import { LRUCache } from "lru-cache";
import type { OfferMessage } from "../../../rpc/stream.js";

/** A job that a poll has brought, and that a runner has been offered or is to be. */
export interface PolledJob extends Pick<OfferMessage, "runner" | "retries"> {
  job: NonNullable<OfferMessage["job"]>;
  /** The pool has given it to this node. */
  accepted: boolean;
}

/** What a polling node must remember from one connection to the next, since its pool does not. */
export class PollingState {
  readonly byToken = new Map<string, PolledJob>();
  /** The jobs that are to run again here, each with its time. A pool that is polled takes none back. */
  readonly retries = new Map<PolledJob, number>();
  /** Another pool may go on listing a job that has been answered: until its relay echoes that, or for a second worker. */
  readonly answered = new LRUCache<string, true>({ maxSize: 100_000, sizeCalculation: () => 1 });
  /** For each runner, the jobs that it leaves alone, and until when. */
  readonly #skipped = new Map<string, Map<string, number>>();

  skip({ runner, job }: Pick<PolledJob, "runner" | "job">, until = job.expiration): void {
    this.#skipped.set(runner, (this.#skipped.get(runner) ?? new Map()).set(job.id, until));
  }

  /** The jobs that a runner's poll must not bring, or it would bring them again and again. */
  excluded(runner: string, now: number): string[] {
    const skipped = this.#skipped.get(runner) ?? new Map<string, number>();
    for (const [id, until] of skipped) if (until <= now) skipped.delete(id);
    return [...skipped.keys(), ...[...this.byToken.values(), ...this.retries.keys()].map(({ job }) => job.id)];
  }
}
