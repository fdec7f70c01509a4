import { LRUCache } from "lru-cache";
import { minuteOf } from "../../base/clock.js";
import type { Limits } from "../../base/limits.js";
import { cancelledIds } from "../../nip90/cancellation.js";
import type { NostrEvent } from "../../nostr/event.js";
import type { Store } from "../../store/store.js";
import type { JobWriter } from "../jobs/job-writer.js";

export interface CancellationsDeps {
  store: Store;
  writer: JobWriter;
  limits: Limits;
  verify(event: NostrEvent): boolean;
}

/**
 * Turns deletion events (NIP-09) into cancellations. A deletion may arrive before its request, so it is stored. Most
 * deletions on a relay are not about jobs, so the number stored per author is limited, and so is the total.
 */
export class Cancellations {
  readonly #deps: CancellationsDeps;
  /** How many event ids each author has named, keyed by minute and author. */
  readonly #named = new LRUCache<string, number>({ max: 10_000 });
  #addedSinceTrim = 0;

  constructor(deps: CancellationsDeps) {
    this.#deps = deps;
  }

  /** Cancels the author's jobs that the deletion names. Resolves after the commit. */
  async handle(deletion: NostrEvent, sentAt: number): Promise<void> {
    const { store, writer, limits, verify } = this.#deps;
    const author = deletion.pubkey;
    const key = `${minuteOf(sentAt)} ${author}`;
    let ids = cancelledIds(deletion).slice(0, limits.tagsPerRequest);
    // An author over the limit can still cancel its open jobs, whose number is bounded anyway.
    if (ids.length > 0 && (this.#named.get(key) ?? 0) >= limits.cancellationsPerCustomerMinute)
      ids = await store.read((tables) => tables.customers.openAmong(author, ids));
    if (ids.length === 0 || !verify(deletion)) return;
    this.#named.set(key, (this.#named.get(key) ?? 0) + ids.length);

    this.#addedSinceTrim += ids.length;
    const trim = this.#addedSinceTrim > limits.storedCancellations / 4;
    if (trim) this.#addedSinceTrim = 0;
    const ours = await store.write(async (tx) => {
      const known = await tx.jobs.known(ids);
      // Admission checks these rows, so a request that is stored later is cancelled too.
      const early = ids.flatMap((job) => (known.has(job) ? [] : { job, author }));
      await tx.customers.addCancellations(early, tx.now);
      if (trim) await tx.customers.trimCancellations(limits.storedCancellations);
      return known;
    });
    await Promise.all([...ours].map((id) => writer.apply(id, { type: "cancel", author })));
  }
}
