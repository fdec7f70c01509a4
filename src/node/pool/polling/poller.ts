import { type Clock, MINUTE, sleep } from "../../../base/clock.js";
import { JobError } from "../../../base/errors.js";
import { TIMING } from "../../../base/limits.js";
import type { Logger } from "../../../base/logger.js";
import type { Connector } from "../../../rpc/connector.js";
import { quoteSlotOf } from "../../../rpc/quote-slot.js";
import type { RunnerDescription, Want } from "../../../rpc/stream.js";
import type { JobLineage } from "../job-lineage.js";
import { isTransientCallError } from "../retry-pool-call.js";
import type { PolledJob, PollingState } from "./polling-state.js";
import { isUnresolved, resolveInputs } from "./resolve-inputs.js";

const LONG_POLL = MINUTE;
/** The least time between two polls, in case the pool answers at once with nothing new. */
const SHORTEST_POLL = 250;
/** The most jobs whose inputs are resolved at once. Each keeps a call to the pool open. */
const MAX_RESOLVING = 256;

export interface PollingDeps {
  connector: Connector;
  state: PollingState;
  lineage: JobLineage;
  clock: Clock;
  log: Logger;
}

/** Polls for one runner while it has a free slot, and offers it no more jobs than it has free slots. */
export class Poller {
  readonly #runner: RunnerDescription;
  readonly #deps: PollingDeps;
  readonly #offer: (polled: PolledJob, lender: string) => void;
  /** The jobs that lend their slots, and whether each lends to any sub-job. */
  readonly #lenders = new Map<string, boolean>();
  #free = 0;
  #stopping = AbortSignal.abort();
  /** Aborting this interrupts the current poll or pause, so that the loop starts over with fresh state. */
  #iteration = new AbortController();
  /** The jobs that found no slot: none was free, and they descend from no job that lends one. */
  readonly #passedOver = new Set<string>();

  constructor(runner: RunnerDescription, deps: PollingDeps, offer: (polled: PolledJob, lender: string) => void) {
    this.#runner = runner;
    this.#deps = deps;
    this.#offer = offer;
  }

  want({ count, lender, anySubJob = false }: Want): void {
    // A polled pool cannot offer a job only to be priced.
    if (lender === quoteSlotOf(this.#runner.name)) return;
    const polling = this.#free > 0;
    if (!lender) this.#free += count;
    else if (count > 0) this.#lenders.set(lender, anySubJob);
    else this.#lenders.delete(lender);
    if (!polling) this.restart();
  }

  restart(): void {
    this.#passedOver.clear();
    this.#iteration.abort();
  }

  /** Polls again for the jobs that were passed over, since one may now be known to descend from a lender. */
  reconsider(): void {
    if (this.#passedOver.size > 0) this.restart();
  }

  /** Polls until the signal aborts. Rejects if a poll fails. */
  async run(signal: AbortSignal): Promise<void> {
    this.#stopping = signal;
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
    const { connector, state, clock } = this.#deps;
    const { name: runner, filter } = this.#runner;
    const polledAt = clock.monotonic();
    const wait = this.#offerRetries(polledAt);
    if (this.#free + this.#lenders.size === 0) return sleep(clock, LONG_POLL, signal);

    const excludeId = [...state.excluded(runner, polledAt), ...this.#passedOver];
    const { jobs } = await connector.getPendingJobs({ ...filter, excludeId, wait }, { signal });
    for (const job of jobs) if (state.answered.has(job.id)) state.skip({ runner, job }, polledAt + TIMING.requestTtl);
    const excluded = new Set(state.excluded(runner, clock.monotonic()));
    const fresh = jobs.filter(({ id, expiration }) => !excluded.has(id) && expiration > clock.now());
    const offered = fresh.filter((job) => {
      const polled = { runner, job, retries: 0, accepted: false };
      if (!job.input.some(isUnresolved)) return this.#offerIfSlotFree(polled);
      void this.#resolve(polled);
      return true;
    });
    if (offered.length === 0) await sleep(clock, polledAt + SHORTEST_POLL - clock.monotonic(), signal);
  }

  /**
   * Resolves a job's inputs, and then queues it for a slot, or fails it. It holds no slot meanwhile, since the job that
   * it waits for may need this same runner.
   */
  async #resolve(polled: PolledJob): Promise<void> {
    const { connector, state, clock, log } = this.#deps;
    const signal = this.#stopping;
    const jobId = polled.job.id;
    if (state.resolving.size >= MAX_RESOLVING) return state.skip(polled, clock.monotonic() + LONG_POLL);
    state.resolving.add(jobId);
    try {
      state.retries.set({ ...polled, job: await resolveInputs(polled.job, this.#deps, signal) }, clock.monotonic());
    } catch (error) {
      if (signal.aborted) return;
      // The job is still pending, so a later poll returns it again.
      if (isTransientCallError(error)) return await sleep(clock, SHORTEST_POLL, signal);
      state.skip(polled, clock.monotonic() + TIMING.requestTtl);
      // Such a pool publishes the reason in clear.
      const reason = error instanceof JobError && !polled.job.encrypted ? error.message : "An input could not be read.";
      await connector
        .acceptJob({ jobId }, { signal })
        .then(() => connector.cancelJob({ jobId, reason }, { signal }))
        .catch(() =>
          log.warn({ job: jobId }, "The job's inputs could not be read, and the pool did not take its error."),
        );
    } finally {
      state.resolving.delete(jobId);
      this.restart();
    }
  }

  /** Offers the retries that are due, and returns the time until the next one. */
  #offerRetries(now: number): number {
    const { retries } = this.#deps.state;
    let wait = LONG_POLL;
    for (const [polled, due] of retries) {
      if (polled.runner !== this.#runner.name) continue;
      if (due > now) wait = Math.min(wait, Math.ceil(due - now));
      else if (this.#offerIfSlotFree(polled)) retries.delete(polled);
    }
    return wait;
  }

  #offerIfSlotFree(polled: PolledJob): boolean {
    const ancestors = this.#deps.lineage.ancestorsOf(polled.job.id);
    const lender =
      ancestors.find((id) => this.#lenders.has(id)) ??
      [...this.#lenders].find(([, anySubJob]) => anySubJob && ancestors.length > 0)?.[0];
    if (lender) this.#lenders.delete(lender);
    else if (this.#free > 0) this.#free--;
    else {
      this.#passedOver.add(polled.job.id);
      return false;
    }
    this.#offer(polled, lender ?? "");
    return true;
  }
}
