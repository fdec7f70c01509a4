import { type Clock, MINUTE, sleep } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import type { Connector } from "../../rpc/connector.js";
import type { RunnerDescription, Want } from "../../rpc/stream.js";
import type { Claim, Claims } from "./claims.js";
import type { Lineage } from "./lineage.js";

const LONG_POLL = MINUTE;
/** A pool that answers at once with nothing new is not asked again sooner than this. */
const SHORTEST_POLL = 250;

export interface PollerParts {
  connector: Connector;
  claims: Claims;
  lineage: Lineage;
  clock: Clock;
  log: Logger;
}

/** Polls for one runner while it has a free slot, and offers it no more jobs than that. */
export class Poller {
  readonly #runner: RunnerDescription;
  readonly #parts: PollerParts;
  readonly #offer: (claim: Claim, lender: string) => void;
  readonly #lenders = new Set<string>();
  #free = 0;
  /** Aborting it makes the loop take stock again. */
  #turn = new AbortController();
  /** The jobs that no lent slot could take. */
  readonly #passed = new Set<string>();

  constructor(runner: RunnerDescription, parts: PollerParts, offer: (claim: Claim, lender: string) => void) {
    this.#runner = runner;
    this.#parts = parts;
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
    this.#passed.clear();
    this.#turn.abort();
  }

  /** A job that was passed over may have turned out to descend from a lender. */
  reconsider(): void {
    if (this.#passed.size > 0) this.restart();
  }

  /** Rejects if a poll fails. */
  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener("abort", () => this.restart());
    while (!signal.aborted) {
      this.#turn = new AbortController();
      const turn = this.#turn.signal;
      await this.#poll(turn).catch((error: unknown) => {
        if (!turn.aborted) throw error;
      });
    }
  }

  async #poll(signal: AbortSignal): Promise<void> {
    const { connector, claims, clock } = this.#parts;
    const { name: runner, filter } = this.#runner;
    const asked = clock.now();
    const wait = this.#offerRetries(asked);
    if (this.#free + this.#lenders.size === 0) return sleep(clock, LONG_POLL, signal);

    const excludeId = [...claims.excluded(runner, asked), ...this.#passed];
    const { jobs } = await connector.getPendingJobs({ ...filter, excludeId, wait }, { signal });
    for (const job of jobs) if (claims.answered.has(job.id)) claims.skip({ runner, job });
    const excluded = new Set(claims.excluded(runner, clock.now()));
    const fresh = jobs.filter(({ id, expiration }) => !excluded.has(id) && expiration > clock.now());
    const seated = fresh.filter((job) => this.#seat({ runner, job, retries: 0, accepted: false }));
    if (seated.length === 0) await sleep(clock, asked + SHORTEST_POLL - clock.now(), signal);
  }

  /** Gives the time until the next one is due. */
  #offerRetries(now: number): number {
    const { retries } = this.#parts.claims;
    let wait = LONG_POLL;
    for (const [claim, due] of retries) {
      if (claim.runner !== this.#runner.name) continue;
      if (due > now) wait = Math.min(wait, due - now);
      else if (this.#seat(claim)) retries.delete(claim);
    }
    return wait;
  }

  #seat(claim: Claim): boolean {
    const lender = this.#parts.lineage.ancestorsOf(claim.job.id).find((id) => this.#lenders.has(id));
    if (lender) this.#lenders.delete(lender);
    else if (this.#free > 0) this.#free--;
    else {
      this.#passed.add(claim.job.id);
      return false;
    }
    this.#offer(claim, lender ?? "");
    return true;
  }
}
