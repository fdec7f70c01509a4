import { EventEmitter } from "node:events";
import { LRUCache } from "lru-cache";

/**
 * Records which of this process's jobs sent which sub-job, for slot lending and the limit on nesting. Our own pool
 * tracks this itself, so it is needed only on a foreign pool.
 */
export class JobLineage extends EventEmitter<{ added: [] }> {
  #ancestors?: LRUCache<string, string[]>;

  /** Starts recording. Until then, no job has any ancestors. */
  enable(): void {
    this.#ancestors ??= new LRUCache({ max: 100_000 });
  }

  add(parent: string, child: string): void {
    this.#ancestors?.set(child, [parent, ...this.ancestorsOf(parent)]);
    this.emit("added");
  }

  /** Returns the ids of a job's parent, grandparent and so on. */
  ancestorsOf(id: string): string[] {
    return this.#ancestors?.get(id) ?? [];
  }
}
