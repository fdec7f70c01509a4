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

/** Turns deletions into cancellations. Most on a relay are of no job of ours, and only so many are kept for later. */
export class Cancellations {
  readonly #deps: CancellationsDeps;
  /** How many ids each customer has named in a minute. */
  readonly #named = new LRUCache<string, number>({ max: 10_000 });

  constructor(deps: CancellationsDeps) {
    this.#deps = deps;
  }

  /** Resolves once the deletion has had its effect. */
  async take(deletion: NostrEvent, sentAt: number): Promise<void> {
    const { store, writer, limits, verify } = this.#deps;
    const author = deletion.pubkey;
    const key = `${minuteOf(sentAt)} ${author}`;
    let ids = cancelledIds(deletion).slice(0, limits.tagsPerRequest);
    // Past the limit a customer can still cancel what is open, of which there is only so much.
    if (ids.length > 0 && (this.#named.get(key) ?? 0) >= limits.cancellationsPerCustomerMinute)
      ids = await store.read((tables) => tables.customers.openAmong(author, ids));
    if (ids.length === 0 || !verify(deletion)) return;
    this.#named.set(key, (this.#named.get(key) ?? 0) + ids.length);

    const cancellations = ids.map((job) => ({ job, author }));
    // A request that is stored after this finds its cancellation.
    const ours = await store.write(async (tx) => {
      await tx.customers.addCancellations(cancellations, tx.now);
      return tx.jobs.known(ids);
    });
    await Promise.all([...ours].map((id) => writer.apply(id, { type: "cancel", author })));
  }
}
