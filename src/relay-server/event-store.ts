import { LRUCache } from "lru-cache";
import { EventDeletion } from "nostr-tools/kinds";
import { newestFirst, tagValues } from "../nostr/event.js";
import type { RelayLimits } from "./limits.js";
import { matchesFilter, type ParsedFilter } from "./parsed-filter.js";
import { RelayRefusal } from "./relay-refusal.js";
import type { StoredEvent } from "./stored-event.js";

// Estimates of the heap overhead beyond an event's text. Without them, small events would use many times the limit.
const BYTES_PER_EVENT = 512;
const BYTES_PER_KEY = 256;

type Index<Key> = Map<Key, Set<StoredEvent>>;

/** The relay's events and their indexes. Adding or dropping an event takes constant time. */
export class EventStore {
  // It is read only with `peek` and `has`, so the least recently used is the first that arrived.
  readonly #byId: LRUCache<string, StoredEvent>;
  readonly #byAddress = new Map<string, StoredEvent>();
  readonly #byReference: Index<string> = new Map();
  readonly #byKindAndSecond = new Map<number, Index<number>>();
  /** Maps an author's key followed by an id or address to the time up to which that is deleted. */
  readonly #deletions: LRUCache<string, number>;

  constructor({ storedBytes, deletionBytes }: RelayLimits) {
    this.#byId = new LRUCache({ maxSize: storedBytes, dispose: (entry) => this.#unindex(entry) });
    this.#deletions = new LRUCache({ maxSize: deletionBytes, sizeCalculation: (_, key) => key.length + BYTES_PER_KEY });
  }

  /** Returns false if the event, or a newer version of it, is here already. */
  add(entry: StoredEvent): boolean {
    if (this.#isDeleted(entry)) throw new RelayRefusal("blocked", "its author has deleted this event");
    const size = entry.bytes + BYTES_PER_EVENT + entry.tags.length * BYTES_PER_KEY;
    if (size > this.#byId.maxSize)
      throw new RelayRefusal("invalid", "the event is larger than all of this relay's storage");
    const otherVersion = entry.address ? this.#byAddress.get(entry.address) : undefined;
    if (this.#byId.has(entry.id) || (otherVersion && newestFirst(otherVersion, entry) < 0)) return false;

    if (otherVersion) this.#byId.delete(otherVersion.id);
    if (entry.kind === EventDeletion) this.#applyDeletion(entry);
    this.#byId.set(entry.id, entry, { size });
    this.#index(entry);
    return true;
  }

  /** Returns the newest matching events that have not expired by `now`, which is in seconds. */
  find(query: ParsedFilter, now: number): StoredEvent[] {
    const found: StoredEvent[] = [];
    for (const group of this.#candidates(query)) {
      if (found.length >= query.limit) break;
      const matching = group.filter((entry) => entry.expiration > now && matchesFilter(query, entry)).sort(newestFirst);
      for (const entry of matching.slice(0, query.limit - found.length)) found.push(entry);
    }
    return found;
  }

  /** Yields groups of events that may match, each group newer than the next. */
  *#candidates({ ids, tags, kinds, since, until }: ParsedFilter): Iterable<StoredEvent[]> {
    const references = tags.get("e");
    if (ids) {
      yield [...ids].flatMap((id) => this.#byId.peek(id) ?? []);
    } else if (references) {
      yield [...new Set([...references].flatMap((id) => [...(this.#byReference.get(id) ?? [])]))];
    } else {
      const buckets = [...(kinds ?? this.#byKindAndSecond.keys())]
        .flatMap((kind) => [...(this.#byKindAndSecond.get(kind) ?? [])])
        .filter(([second]) => since <= second && second <= until)
        .sort(([a], [b]) => b - a);
      let group: StoredEvent[] = [];
      for (const [position, [second, entries]] of buckets.entries()) {
        for (const entry of entries) group.push(entry);
        if (buckets[position + 1]?.[0] === second) continue;
        yield group;
        group = [];
      }
    }
  }

  #applyDeletion({ pubkey, tags, created_at }: StoredEvent): void {
    for (const [name, target = ""] of tags) {
      if (name !== "e" && name !== "a") continue;
      const key = pubkey + target;
      this.#deletions.set(key, name === "e" ? Infinity : Math.max(created_at, this.#deletions.get(key) ?? created_at));
      const entry = this.#byId.peek(target) ?? this.#byAddress.get(target);
      if (entry && this.#isDeleted(entry)) this.#byId.delete(entry.id);
    }
  }

  #isDeleted({ id, pubkey, kind, created_at, address }: StoredEvent): boolean {
    const covers = (target: string): boolean => created_at <= (this.#deletions.get(pubkey + target) ?? -Infinity);
    return kind !== EventDeletion && (covers(id) || (address !== undefined && covers(address)));
  }

  #index(entry: StoredEvent): void {
    if (entry.address) this.#byAddress.set(entry.address, entry);
    for (const id of tagValues(entry.tags, "e")) insert(this.#byReference, id, entry);
    const seconds = this.#byKindAndSecond.get(entry.kind) ?? new Map();
    this.#byKindAndSecond.set(entry.kind, seconds);
    insert(seconds, entry.created_at, entry);
  }

  #unindex(entry: StoredEvent): void {
    if (entry.address) this.#byAddress.delete(entry.address);
    for (const id of tagValues(entry.tags, "e")) remove(this.#byReference, id, entry);
    const seconds = this.#byKindAndSecond.get(entry.kind);
    if (seconds) remove(seconds, entry.created_at, entry);
    if (seconds?.size === 0) this.#byKindAndSecond.delete(entry.kind);
  }
}

function insert<Key>(index: Index<Key>, key: Key, entry: StoredEvent): void {
  index.set(key, (index.get(key) ?? new Set<StoredEvent>()).add(entry));
}

function remove<Key>(index: Index<Key>, key: Key, entry: StoredEvent): void {
  const entries = index.get(key);
  if (entries?.delete(entry) && entries.size === 0) index.delete(key);
}
