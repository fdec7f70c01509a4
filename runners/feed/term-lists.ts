import { seededHash } from "./hash.js";
import { NumberColumn } from "./number-column.js";

/** A term's hash of 40 bits, in two parts. Among 100,000 different terms, one search in ten million has a collision. */
export type TermHash = readonly [high: number, low: number];

const [highHash, lowHash] = [seededHash(), seededHash()];

export function hashTerm(term: string): TermHash {
  return [highHash(term), lowHash(term) & 0xff];
}

/** Each row's terms, up to 255, as hashes. A term takes the same five bytes however long or rare it is. */
export class TermLists {
  readonly #start = new NumberColumn(Uint32Array);
  readonly #count = new NumberColumn(Uint8Array);
  readonly #high = new NumberColumn(Uint32Array);
  readonly #low = new NumberColumn(Uint8Array);
  /** The rows in the order of their lists. */
  readonly #rows = new NumberColumn(Uint32Array);
  #lists = 0;
  #end = 0;

  get(row: number): TermHash[] {
    const start = this.#start.get(row);
    return Array.from({ length: this.#count.get(row) }, (_, at) => [
      this.#high.get(start + at),
      this.#low.get(start + at),
    ]);
  }

  /** Sets the terms of a row that has none yet. */
  set(row: number, terms: readonly TermHash[]): void {
    this.#rows.set(this.#lists++, row);
    this.#start.set(row, this.#end);
    this.#count.set(row, terms.length);
    for (const [high, low] of terms) {
      this.#high.set(this.#end, high);
      this.#low.set(this.#end++, low);
    }
  }

  /** Returns the rows that may have a term. One scan of all the hashes is quick enough to need no inverted index. */
  candidates([high]: TermHash): Set<number> {
    const found = new Set<number>();
    let list = 0;
    for (const at of this.#high.indexesOf(high)) {
      while (list + 1 < this.#lists && this.#start.get(this.#rows.get(list + 1)) <= at) list++;
      found.add(this.#rows.get(list));
    }
    return found;
  }

  has(row: number, [high, low]: TermHash): boolean {
    const start = this.#start.get(row);
    for (let at = start + this.#count.get(row) - 1; at >= start; at--) {
      if (this.#high.get(at) === high && this.#low.get(at) === low) return true;
    }
    return false;
  }
}
