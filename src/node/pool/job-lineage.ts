import { EventEmitter } from "node:events";
import { LRUCache } from "lru-cache";

/** Which of this process's jobs sent which sub-job. Another pool does not know, so a polling node has to. */
export class JobLineage extends EventEmitter<{ grown: [] }> {
  #ancestors?: LRUCache<string, string[]>;

  /** Until this is called it knows nothing, which leaves it all to the pool. */
  enable(): void {
    this.#ancestors ??= new LRUCache({ max: 100_000 });
  }

  add(parent: string, child: string): void {
    this.#ancestors?.set(child, [parent, ...this.ancestorsOf(parent)]);
    this.emit("grown");
  }

  /** The nearest first. */
  ancestorsOf(id: string): string[] {
    return this.#ancestors?.get(id) ?? [];
  }
}
