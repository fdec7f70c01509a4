import { LRUCache } from "lru-cache";
import type { Clock } from "../base/clock.js";
import type { Store } from "../store/store.js";
import type { ItemReference, OutboxItem } from "../store/tables/outbox-table.js";

/** A message's first item is stored once, rather than in each destination's row, if its JSON is longer than this. */
export const MAX_INLINE_BYTES = 16 * 1024;
const CACHE_BYTES = 8 * 1024 * 1024;
/** How many bytes of large items may be in flight to one destination. One item is always allowed. */
const WINDOW_BYTES = 2 * 1024 * 1024;

export function isReference(item: OutboxItem | ItemReference): item is ItemReference {
  return "bytes" in item;
}

/** Reads large items from the store when they are about to be sent. Destinations that send one together share a copy. */
export class LargeItems {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #cache = new LRUCache<string, Promise<OutboxItem | undefined>>({ maxSize: CACHE_BYTES });

  constructor(store: Store, clock: Clock) {
    this.#clock = clock;
    this.#store = store;
  }

  /** Keeps an item that was just stored for one turn of the event loop, so that sending it at once needs no read. */
  remember(item: OutboxItem, bytes: number): void {
    this.#cache.set(item.id, Promise.resolve(item), { size: bytes });
    this.#clock.after(0, () => this.#cache.delete(item.id));
  }

  load({ id, bytes }: ItemReference): Promise<OutboxItem | undefined> {
    const cached = this.#cache.get(id);
    if (cached) return cached;
    const item = this.#store.read((tables) => tables.outbox.findItem(id));
    this.#cache.set(id, item, { size: bytes });
    item.catch(() => this.#cache.delete(id));
    return item;
  }
}

/** A semaphore that counts bytes. Tasks start in the order of the calls. */
export class ByteWindow {
  readonly #waiting: { bytes: number; start(): void }[] = [];
  #used = 0;

  async run<Result>(bytes: number, task: () => Promise<Result>): Promise<Result> {
    await new Promise<void>((start) => {
      this.#waiting.push({ bytes, start });
      this.#startWaiting();
    });
    try {
      return await task();
    } finally {
      this.#used -= bytes;
      this.#startWaiting();
    }
  }

  #startWaiting(): void {
    for (let next = this.#waiting[0]; next; next = this.#waiting[0]) {
      if (this.#used > 0 && this.#used + next.bytes > WINDOW_BYTES) return;
      this.#waiting.shift();
      this.#used += next.bytes;
      next.start();
    }
  }
}
