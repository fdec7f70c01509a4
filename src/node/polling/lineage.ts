import { EventEmitter } from "node:events";
import { LRUCache } from "lru-cache";

/** Which of this process's jobs sent which sub-job. Another pool does not know, so a polling node has to. */
export class Lineage extends EventEmitter<{ grown: [] }> {
  readonly #parents = new LRUCache<string, string>({ max: 100_000 });

  add(parent: string, child: string): void {
    this.#parents.set(child, parent);
    this.emit("grown");
  }

  /** The nearest first. */
  ancestorsOf(id: string): string[] {
    const parent = this.#parents.get(id);
    return parent ? [parent, ...this.ancestorsOf(parent)] : [];
  }
}
