import { LRUCache } from "lru-cache";

/** A set of bounded size, such as the ids of the events already handled. When it is full, the oldest key is dropped. */
export class RecentSet {
  readonly #keys: LRUCache<string, true>;

  constructor(capacity: number) {
    // With `max`, the cache would allocate all its room at once.
    this.#keys = new LRUCache({ maxSize: capacity, sizeCalculation: () => 1 });
  }

  has(key: string): boolean {
    return this.#keys.has(key);
  }

  /** A key that is there already becomes the newest. */
  add(key: string): void {
    this.#keys.set(key, true);
  }

  delete(key: string): void {
    this.#keys.delete(key);
  }

  clear(): void {
    this.#keys.clear();
  }
}
