import { MAX_SUBSCRIPTION_ID_LENGTH, type RelayLimits } from "./limits.js";
import { matchesFilter, type ParsedFilter, parseFilter } from "./parsed-filter.js";
import { RelayRefusal } from "./relay-refusal.js";
import type { StoredEvent } from "./stored-event.js";

/** The open subscriptions of one connection. */
export class ConnectionSubscriptions {
  readonly #limits: RelayLimits;
  readonly #byId = new Map<string, { queries: ParsedFilter[]; bytes: number }>();
  #bytes = 0;

  constructor(limits: RelayLimits) {
    this.#limits = limits;
  }

  /** Opens a subscription under an id that is not in use. `bytes` is the size of its REQ. */
  open(id: string, filters: unknown[], bytes: number): ParsedFilter[] {
    const { subscriptionsPerConnection, filtersPerSubscription, filterBytesPerConnection } = this.#limits;
    if (id === "" || id.length > MAX_SUBSCRIPTION_ID_LENGTH) {
      throw new RelayRefusal("invalid", `a subscription id must have 1 to ${MAX_SUBSCRIPTION_ID_LENGTH} characters`);
    }
    if (filters.length === 0 || filters.length > filtersPerSubscription) {
      throw new RelayRefusal("invalid", `a subscription must have 1 to ${filtersPerSubscription} filters`);
    }
    if (this.#byId.size >= subscriptionsPerConnection) {
      throw new RelayRefusal(
        "rate-limited",
        `a connection may have ${subscriptionsPerConnection} subscriptions; close one`,
      );
    }
    if (this.#bytes + bytes > filterBytesPerConnection) {
      throw new RelayRefusal("rate-limited", `a connection may have ${filterBytesPerConnection} bytes of filters open`);
    }
    const queries = filters.map((filter) => parseFilter(filter, this.#limits.eventsPerFilter));
    this.#byId.set(id, { queries, bytes });
    this.#bytes += bytes;
    return queries;
  }

  close(id: string): void {
    this.#bytes -= this.#byId.get(id)?.bytes ?? 0;
    this.#byId.delete(id);
  }

  /** Returns the ids of the subscriptions that match the event. */
  matching(entry: StoredEvent): string[] {
    const ids: string[] = [];
    for (const [id, { queries }] of this.#byId) if (queries.some((query) => matchesFilter(query, entry))) ids.push(id);
    return ids;
  }
}
