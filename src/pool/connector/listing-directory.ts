import { LRUCache } from "lru-cache";
import { type Clock, sleep } from "../../base/clock.js";
import { type Limits, MIB } from "../../base/limits.js";
import { announcementFilters } from "../../nip90/announcement.js";
import { ANNOUNCEMENT } from "../../nip90/kinds.js";
import { currentListings, type Listing } from "../../nip90/listing.js";
import type { Filter, NostrEvent } from "../../nostr/event.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { RELAY_WAIT } from "./relay-wait.js";

const MAX_SEARCHES = 16;
const CACHE_CHARACTERS = 16 * MIB;
const CHECKS_PER_TURN = 32;

export interface ListingDirectoryDeps {
  /** Returns new connections to the pool's relays, separate from those that carry jobs. */
  openRelays(): RelaySet;
  limits: Limits;
  clock: Clock;
  signal: AbortSignal;
  verify(event: NostrEvent): boolean;
}

/** Finds the announcements on the pool's relays. It queries them on demand, over connections that carry no jobs. */
export class ListingDirectory {
  readonly #deps: ListingDirectoryDeps;
  readonly #relays: RelaySet;
  readonly #searches = new Map<string, Promise<Listing[]>>();
  readonly #verified = new LRUCache<string, NostrEvent>({
    maxSize: CACHE_CHARACTERS,
    sizeCalculation: (event) => JSON.stringify(event).length,
  });

  constructor(deps: ListingDirectoryDeps) {
    this.#deps = deps;
    this.#relays = deps.openRelays();
    deps.signal.addEventListener("abort", () => this.#relays.close());
  }

  /** Returns the matching listings, newest first. Concurrent calls with the same filter share one search. */
  async listings(filter: Filter): Promise<Listing[]> {
    const key = JSON.stringify(filter);
    const running = this.#searches.get(key);
    if (running) return running;
    if (this.#searches.size >= MAX_SEARCHES) {
      throw new RpcError("RESOURCE_EXHAUSTED", `The pool runs ${MAX_SEARCHES} searches at once. Try again.`);
    }
    const search = this.#search(filter).finally(() => this.#searches.delete(key));
    this.#searches.set(key, search);
    return search;
  }

  async #search(wanted: Filter): Promise<Listing[]> {
    const { clock, limits } = this.#deps;
    const filter = { ...wanted, kinds: [ANNOUNCEMENT], limit: limits.announcementsPerSearch };
    // Not `RelaySet.query`, which would check every signature in one go and hold up the jobs.
    const { answers } = await this.#relays.ask(
      async (link, signal) =>
        (await Promise.all(announcementFilters(filter).map((one) => link.query(one, signal)))).flat(),
      RELAY_WAIT,
    );
    if (answers.length === 0) throw new RpcError("UNAVAILABLE", "None of the pool's relays answers. Try again.");
    return currentListings(await this.#keepVerified(answers.flat()), clock.now());
  }

  async #keepVerified(events: NostrEvent[]): Promise<NostrEvent[]> {
    const verified: NostrEvent[] = [];
    let checks = 0;
    for (const event of events) {
      const known = this.#verified.get(event.id);
      // Yield to the event loop now and then, so that signature checks do not hold up jobs.
      if (!known && ++checks % CHECKS_PER_TURN === 0) await sleep(this.#deps.clock, 0);
      if (!known && !this.#deps.verify(event)) continue;
      if (!known) this.#verified.set(event.id, event);
      verified.push(known ?? event);
    }
    return verified;
  }
}
