import { RecentSet } from "../../../base/recent-set.js";
import type { OfferMessage } from "../../../rpc/stream.js";

/** A job that a poll has returned, and that has been or will be offered to a runner. */
export interface PolledJob extends Pick<OfferMessage, "runner" | "retries"> {
  job: NonNullable<OfferMessage["job"]>;
  /** Whether the pool has assigned the job to this node. */
  accepted: boolean;
  /** How often the runner's `canRun` has failed for it. */
  failedChecks?: number;
}

/** What a polling node must remember across connections, because a foreign pool does not track it. */
export class PollingState {
  /** The jobs that are offered or running, by the token that this node made up for each. */
  readonly byToken = new Map<string, PolledJob>();
  /**
   * The jobs that wait on this node, with the time when each is due: retries, since a foreign pool cannot take a job
   * back, and jobs whose inputs have been resolved.
   */
  readonly retries = new Map<PolledJob, number>();
  /**
   * The ids of jobs that this node has answered. A foreign pool may keep listing such a job until its relay echoes the
   * answer, or to find a second worker.
   */
  readonly answered = new RecentSet(100_000);
  /** The ids of the jobs whose `event` and `job` inputs are being read. */
  readonly resolving = new Set<string>();
  /** For each runner, the ids of the jobs that it ignores, and until when on the monotonic clock. */
  readonly #skipped = new Map<string, Map<string, number>>();

  skip({ runner, job }: Pick<PolledJob, "runner" | "job">, until: number): void {
    this.#skipped.set(runner, (this.#skipped.get(runner) ?? new Map()).set(job.id, until));
  }

  /** Returns the ids of the jobs to exclude from a runner's poll, which would otherwise return them again and again. */
  excluded(runner: string, now: number): string[] {
    const skipped = this.#skipped.get(runner) ?? new Map<string, number>();
    for (const [id, until] of skipped) if (until <= now) skipped.delete(id);
    return [
      ...skipped.keys(),
      ...this.resolving,
      ...[...this.byToken.values(), ...this.retries.keys()].map(({ job }) => job.id),
    ];
  }
}
