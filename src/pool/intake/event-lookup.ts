import { LRUCache } from "lru-cache";
import { SECOND } from "../../base/clock.js";
import type { Limits } from "../../base/limits.js";
import { Mutex } from "../../base/mutex.js";
import type { Filter, NostrEvent } from "../../nostr/event.js";
import { withNamedRelays } from "../../relay-client/named-relays.js";
import type { RelayLink } from "../../relay-client/relay-link.js";
import type { RelaySet } from "../../relay-client/relay-set.js";

const TIMEOUT = 10 * SECOND;
/** More than one is requested, because a relay may return forged copies along with the real event. */
const CANDIDATES = 20;

export interface EventLookupDeps {
  relays: RelaySet;
  limits: Limits;
  verify(event: NostrEvent): boolean;
}

/** `relay` is set if one of the operator's relays gave the event. */
export interface LookedUpEvent {
  event: NostrEvent;
  relay?: string;
}

/** Fetches the single events that jobs name as inputs. */
export class EventLookup {
  readonly #deps: EventLookupDeps;
  /** Results are cached because a job with several inputs looks all of them up again until the last one exists. */
  readonly #found = new LRUCache<string, LookedUpEvent>({
    maxSize: 16_000_000,
    sizeCalculation: ({ event }) => JSON.stringify(event).length,
  });
  /** Repeated look-ups take turns on each relay, which leaves the rest of its connection to first ones. */
  readonly #turns = new WeakMap<RelayLink, Mutex>();

  constructor(deps: EventLookupDeps) {
    this.#deps = deps;
  }

  /** Whether any of the operator's relays can be asked right now. */
  get connected(): boolean {
    return this.#deps.relays.connected;
  }

  /**
   * Asks the operator's relays and the `named` ones. Returns the oldest valid match of the first that has any. Set
   * `repeat` if the same look-up has failed before.
   */
  async first(filter: Filter, named: readonly string[], repeat: boolean): Promise<LookedUpEvent | undefined> {
    const key = JSON.stringify([filter, named]);
    const found = this.#found.get(key) ?? (await this.#fetch(filter, named, repeat));
    if (found) this.#found.set(key, found);
    return found;
  }

  async #fetch(filter: Filter, named: readonly string[], repeat: boolean): Promise<LookedUpEvent | undefined> {
    const { relays, limits, verify } = this.#deps;
    const { answers } = await relays.ask(
      async (link, signal) => {
        const query = (): Promise<NostrEvent[]> => link.query({ ...filter, limit: CANDIDATES }, signal);
        const events = await (repeat ? this.#turnsOn(link).run(query) : query());
        const oldest = events.sort((a, b) => a.created_at - b.created_at).find(verify);
        if (!oldest) throw new Error("It has no such event.");
        return { event: oldest, relay: relays.has(link.url) ? link.url : undefined };
      },
      { urls: withNamedRelays(relays.urls, named, limits.relaysPerRequest), timeout: TIMEOUT, grace: 0 },
    );
    return answers[0];
  }

  #turnsOn(link: RelayLink): Mutex {
    const turns = this.#turns.get(link) ?? new Mutex();
    this.#turns.set(link, turns);
    return turns;
  }
}
