import { type Clock, MINUTE, sleep } from "../../../base/clock.js";
import type { Logger } from "../../../base/logger.js";
import type { Connector } from "../../../rpc/connector.js";
import type { RunnerDescription, Want } from "../../../rpc/stream.js";
import type { JobLineage } from "../job-lineage.js";
import type { PolledJob, PollingState } from "./polling-state.js";

const LONG_POLL = MINUTE;
/** A pool that answers at once with nothing new is not asked again sooner than this. */
const SHORTEST_POLL = 250;

export interface PollingDeps {
  connector: Connector;
  claims: PollingState;
  lineage: JobLineage;
  clock: Clock;
  log: Logger;
}

/** Polls for one runner while it has a free slot, and offers it no more jobs than that. */
export class Poller {
  readonly #runner: RunnerDescription;
  readonly #deps: PollingDeps;
  readonly #offer: (claim: PolledJob, lender: string) => void;
  readonly #lenders = new Set<string>();
  #free = 0;
  /** Aborting it makes the loop take stock again. */
  #iteration = new AbortController();
  /** The jobs that no lent slot could take. */
  readonly #passedOver = new Set<string>();

  constructor(runner: RunnerDescription, deps: PollingDeps, offer: (claim: PolledJob, lender: string) => void) {
    this.#runner = runner;
    this.#deps = deps;
    this.#offer = offer;
  }

  want({ count, lender }: Want): void {
    const polling = this.#free > 0;
    if (!lender) this.#free += count;
    else if (count > 0) this.#lenders.add(lender);
    else this.#lenders.delete(lender);
    if (!polling) this.restart();
  }

  restart(): void {
    this.#passedOver.clear();
    this.#iteration.abort();
  }

  /** A job that was passed over may have turned out to descend from a lender. */
  reconsider(): void {
    if (this.#passedOver.size > 0) this.restart();
  }

  /** Rejects if a poll fails. */
  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener("abort", () => this.restart());
    while (!signal.aborted) {
      this.#iteration = new AbortController();
      const iteration = this.#iteration.signal;
      await this.#poll(iteration).catch((error: unknown) => {
        if (!iteration.aborted) throw error;
      });
    }
  }

  async #poll(signal: AbortSignal): Promise<void> {
    const { connector, claims, clock } = this.#deps;
    const { name: runner, filter } = this.#runner;
    const asked = clock.now();
    const wait = this.#offerRetries(asked);
    if (this.#free + this.#lenders.size === 0) return sleep(clock, LONG_POLL, signal);

    const excludeId = [...claims.excluded(runner, asked), ...this.#passedOver];
    const { jobs } = await connector.getPendingJobs({ ...filter, excludeId, wait }, { signal });
    for (const job of jobs) if (claims.answered.has(job.id)) claims.skip({ runner, job });
    const excluded = new Set(claims.excluded(runner, clock.now()));
    const fresh = jobs.filter(({ id, expiration }) => !excluded.has(id) && expiration > clock.now());
    const offered = fresh.filter((job) => this.#offerIfSlotFree({ runner, job, retries: 0, accepted: false }));
    if (offered.length === 0) await sleep(clock, asked + SHORTEST_POLL - clock.now(), signal);
  }

  /** Gives the time until the next one is due. */
  #offerRetries(now: number): number {
    const { retries } = this.#deps.claims;
    let wait = LONG_POLL;
    for (const [claim, due] of retries) {
      if (claim.runner !== this.#runner.name) continue;
      if (due > now) wait = Math.min(wait, due - now);
      else if (this.#offerIfSlotFree(claim)) retries.delete(claim);
    }
    return wait;
  }

  #offerIfSlotFree(claim: PolledJob): boolean {
    const lender = this.#deps.lineage.ancestorsOf(claim.job.id).find((id) => this.#lenders.has(id));
    if (lender) this.#lenders.delete(lender);
    else if (this.#free > 0) this.#free--;
    else {
      this.#passedOver.add(claim.job.id);
      return false;
    }
    this.#offer(claim, lender ?? "");
    return true;
  }
}
