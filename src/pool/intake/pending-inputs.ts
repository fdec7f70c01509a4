import { LRUCache } from "lru-cache";
import type { Clock } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { RecentSet } from "../../base/recent-set.js";
import { isReference } from "../../nip90/job.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { JobRecord } from "../../store/tables/job-record.js";
import type { JobCodec } from "../jobs/job-codec.js";
import type { JobWriter } from "../jobs/job-writer.js";
import type { InputResolver } from "./input-resolver.js";

const FIRST_ATTEMPTS_AT_ONCE = 1000;
const REPEATS_AT_ONCE = 64;

export interface PendingInputsDeps {
  store: Store;
  writer: JobWriter;
  codec: JobCodec;
  resolver: InputResolver;
  clock: Clock;
  log: Logger;
}

/**
 * Tries to resolve the inputs of jobs in the `awaiting-input` state. It tries whenever such a job changes, which the
 * sweeper causes at the stored retry time, so the wait survives a restart. It also tries as soon as an input job ends.
 * Repeats have a queue of their own, so that jobs whose inputs never come cannot delay a new job.
 */
export class PendingInputs {
  readonly #deps: PendingInputsDeps;
  readonly #firsts = { waiting: new Set<string>(), free: FIRST_ATTEMPTS_AT_ONCE };
  readonly #repeats = { waiting: new Set<string>(), free: REPEATS_AT_ONCE };
  /** The jobs with an attempt in progress. */
  readonly #running = new Set<string>();
  /** The waiting jobs that have had an attempt. */
  readonly #tried = new RecentSet(LIMITS.openJobs);
  /** The waiting jobs, by the id of their input. It only speeds things up, so entries may be evicted. */
  readonly #dependants = new LRUCache<string, Set<string>>({ max: 10_000 });

  constructor(deps: PendingInputsDeps) {
    this.#deps = deps;
  }

  /** Must be called for each committed change to a job. */
  onJobChanged(id: string, { state }: JobRecord): void {
    if (state.name === "awaiting-input") {
      (this.#tried.has(id) ? this.#repeats : this.#firsts).waiting.add(id);
    } else {
      this.#tried.delete(id);
      this.#repeats.waiting.delete(id);
      if (state.name !== "finished") return;
      for (const dependant of this.#dependants.get(id) ?? []) this.#firsts.waiting.add(dependant);
      this.#dependants.delete(id);
    }
    this.#startAttempts();
  }

  #startAttempts(): void {
    for (const queue of [this.#firsts, this.#repeats]) {
      for (const id of queue.waiting) {
        if (queue.free === 0) break;
        if (this.#running.has(id)) continue;
        queue.waiting.delete(id);
        queue.free--;
        this.#running.add(id);
        this.#tried.add(id);
        void inBackground(this.#attempt(id, queue === this.#repeats), this.#deps.log).then(() => {
          queue.free++;
          this.#running.delete(id);
          this.#startAttempts();
        });
      }
    }
  }

  async #attempt(id: string, repeat: boolean): Promise<void> {
    const { store, writer, codec, resolver, clock } = this.#deps;
    const stored = await store.read((tables) => tables.jobs.find(id));
    if (stored?.record.state.name !== "awaiting-input") return;
    const request = codec.decodeRequest(stored);
    for (const { ref } of request.job.input.filter(isReference)) {
      this.#dependants.set(ref, (this.#dependants.get(ref) ?? new Set<string>()).add(id));
    }
    try {
      const waited = clock.now() - stored.record.receivedAt;
      const inputs = await resolver.resolve({ ...request, waited, repeat });
      if (inputs) await writer.apply(id, { type: "resolve", ...inputs });
    } catch (error) {
      if (!(error instanceof JobError)) throw error;
      await writer.apply(id, { type: "refuse", message: error.message });
    }
  }
}
