import { LRUCache } from "lru-cache";
import { JobError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { isReference } from "../../nip90/job.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { JobRecord } from "../../store/tables/job-record.js";
import type { JobCodec } from "../jobs/job-codec.js";
import type { JobWriter } from "../jobs/job-writer.js";
import type { InputResolver } from "./input-resolver.js";

const MAX_ATTEMPTS_AT_ONCE = 1000;

export interface PendingInputsDeps {
  store: Store;
  writer: JobWriter;
  codec: JobCodec;
  resolver: InputResolver;
  log: Logger;
}

/**
 * Tries to resolve the inputs of jobs in the `awaiting-input` state. It tries whenever such a job changes, which the
 * sweeper causes at the stored retry time, so the wait survives a restart. It also tries as soon as an input job ends.
 */
export class PendingInputs {
  readonly #deps: PendingInputsDeps;
  /** The jobs with an attempt in progress, and whether each needs another one right after it. */
  readonly #attempts = new Map<string, boolean>();
  /** The waiting jobs, by the id of their input. It only speeds things up, so entries may be evicted. */
  readonly #dependants = new LRUCache<string, Set<string>>({ max: 10_000 });

  constructor(deps: PendingInputsDeps) {
    this.#deps = deps;
  }

  /** Must be called for each committed change to a job. */
  onJobChanged(id: string, { state }: JobRecord): void {
    if (state.name === "awaiting-input") this.#try(id);
    if (state.name !== "finished") return;
    for (const dependant of this.#dependants.get(id) ?? []) this.#try(dependant);
    this.#dependants.delete(id);
  }

  #try(id: string): void {
    if (this.#attempts.has(id)) this.#attempts.set(id, true);
    else if (this.#attempts.size < MAX_ATTEMPTS_AT_ONCE) {
      this.#attempts.set(id, false);
      void inBackground(this.#attempt(id), this.#deps.log).then(() => {
        const again = this.#attempts.get(id);
        this.#attempts.delete(id);
        if (again) this.#try(id);
      });
    }
  }

  async #attempt(id: string): Promise<void> {
    const { store, writer, codec, resolver } = this.#deps;
    const stored = await store.read((tables) => tables.jobs.find(id));
    if (stored?.record.state.name !== "awaiting-input") return;
    const request = codec.decodeRequest(stored);
    for (const { ref } of request.job.input.filter(isReference)) {
      this.#dependants.set(ref, (this.#dependants.get(ref) ?? new Set<string>()).add(id));
    }
    try {
      const inputs = await resolver.resolve(request, stored.record.receivedAt);
      if (inputs) await writer.apply(id, { type: "resolve", ...inputs });
    } catch (error) {
      if (!(error instanceof JobError)) throw error;
      await writer.apply(id, { type: "refuse", message: error.message });
    }
  }
}
