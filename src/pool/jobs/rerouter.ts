import type { Logger } from "../../base/logger.js";
import { Mutex } from "../../base/mutex.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { JobWriter } from "./job-writer.js";

const PAGE_SIZE = 200;

export interface RerouterDeps {
  store: Store;
  writer: JobWriter;
  log: Logger;
}

/** Puts waiting jobs into the queues of runners that registered after the jobs arrived. */
export class Rerouter {
  readonly #deps: RerouterDeps;
  readonly #mutex = new Mutex();
  #scheduled = false;
  #allJobs = false;

  constructor(deps: RerouterDeps) {
    this.#deps = deps;
  }

  /**
   * Schedules a pass over the open jobs. Only a runner with a new filter can affect all of them. Any other shares an
   * existing queue, and affects just the jobs that wait in per-runner queues: declined and priced ones.
   */
  schedule(newFilter: boolean): void {
    this.#allJobs ||= newFilter;
    if (this.#scheduled) return;
    this.#scheduled = true;
    void this.#mutex.run(() => inBackground(this.#reroute(), this.#deps.log));
  }

  async #reroute(): Promise<void> {
    const { store, writer } = this.#deps;
    const all = this.#allJobs;
    this.#scheduled = this.#allJobs = false;
    for (let seq: number | undefined = 0; seq !== undefined; ) {
      const after: number = seq;
      // Read in a write transaction, so that it follows any batch that still routed its jobs by the old runners.
      const page = await store.write((tx) => tx.jobs.openAfter(after, PAGE_SIZE));
      const affected = page.filter(({ record }) => all || record.account || record.declinedBy.length > 0);
      await Promise.all(affected.map(({ id }) => writer.apply(id, { type: "reroute" })));
      seq = page.at(-1)?.seq;
    }
  }
}
