import { LRUCache } from "lru-cache";
import { type Clock, SECOND } from "../../base/clock.js";
import type { Filter, NostrEvent } from "../../nostr/event.js";
import type { PoolRelays } from "../routing/pool-relays.js";

const PATIENCE = 10 * SECOND;
/** Room for forged copies beside the real event. */
const CANDIDATES = 20;

export interface EventLookupDeps {
  relays: PoolRelays;
  clock: Clock;
  verify(event: NostrEvent): boolean;
}

/** Asks relays for one event. */
export class EventLookup {
  readonly #deps: EventLookupDeps;
  /** A job with several inputs asks for them all again until the last has come. */
  readonly #found = new LRUCache<string, NostrEvent>({
    maxSize: 16_000_000,
    sizeCalculation: (event) => JSON.stringify(event).length,
  });

  constructor(deps: EventLookupDeps) {
    this.#deps = deps;
  }

  /** The oldest genuine match on whichever of our relays, or of those that a customer named, first has one. */
  async first(filter: Filter, named: readonly string[]): Promise<NostrEvent | undefined> {
    const key = JSON.stringify([filter, named]);
    const event = this.#found.get(key) ?? (await this.#ask(filter, named));
    if (event) this.#found.set(key, event);
    return event;
  }

  async #ask(filter: Filter, named: readonly string[]): Promise<NostrEvent | undefined> {
    const { relays, clock, verify } = this.#deps;
    const done = new AbortController();
    const cancel = clock.after(PATIENCE, () => done.abort());
    const answers = relays.destinations(named).map(async (url) => {
      const events = await relays.link(url).query({ ...filter, limit: CANDIDATES }, done.signal);
      return events.sort((a, b) => a.created_at - b.created_at).find(verify) ?? Promise.reject();
    });
    const event = await Promise.any(answers).catch(() => undefined);
    cancel();
    done.abort();
    return event;
  }
}
