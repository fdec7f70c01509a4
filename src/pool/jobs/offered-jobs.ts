import { LRUCache } from "lru-cache";
import { MIB } from "../../base/limits.js";
import type { ParsedRequest } from "../../nip90/request.js";
import type { NostrEvent } from "../../nostr/event.js";
import { textLength } from "../../nostr/event-json.js";
import { currentClaim } from "../../store/tables/job-record.js";
import type { StoredJob } from "../../store/tables/job-table.js";
import type { Transaction } from "../../store/transaction.js";
import type { BatchJob } from "./job-batch.js";

const MAX_LENGTH = 8 * MIB;
/** Roughly what an entry takes besides its text. */
const ENTRY_LENGTH = 2048;

interface OfferedJob extends Pick<StoredJob, "seq" | "event" | "inputs"> {
  request: ParsedRequest;
}

/**
 * Remembers the requests of the jobs that nodes are working on, so that a report does not have its request read, parsed
 * and decrypted again. A request never changes. The job's record does, so that is always read from the database.
 */
export class OfferedJobs {
  readonly #byId = new LRUCache<string, OfferedJob>({
    maxSize: MAX_LENGTH,
    sizeCalculation: ({ event, inputs = "" }) => ENTRY_LENGTH + textLength(event) + inputs.length,
  });

  /** Call it with the jobs of each batch that has committed. */
  update(jobs: readonly BatchJob[]): void {
    for (const { seq, event, inputs, request, record } of jobs) {
      if (!currentClaim(record)) this.#byId.delete(event.id);
      else if (request) this.#byId.set(event.id, { seq, event, inputs, request });
    }
  }

  eventOf(id: string): NostrEvent | undefined {
    return this.#byId.peek(id)?.event;
  }

  /** Does what `JobTable.lock` does. */
  async lock({ jobs }: Transaction, ids: string[]): Promise<(StoredJob & Pick<BatchJob, "request">)[]> {
    const known = ids.map((id) => this.#byId.get(id));
    // One statement must lock them all, or two processes could lock them in different orders.
    if (!known.every((job) => job !== undefined)) return jobs.lock(ids);
    const bySeq = new Map(known.map((job) => [job.seq, job]));
    return (await jobs.lockRecords([...bySeq.keys()])).map(({ seq, record, inputs }) => {
      const { event, request, inputs: earlier } = bySeq.get(seq) as OfferedJob;
      // Another process may have changed the job since.
      const current = inputs === earlier && record.expiresAt === request.job.expiration;
      return { seq, event, record, inputs, request: current ? request : undefined };
    });
  }
}
