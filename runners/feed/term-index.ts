/** The number of buckets is fixed, so that notes full of made-up words cannot make the index grow. */
const BUCKETS = 2 ** 16;

/**
 * A hashed inverted index, which narrows a search to the items that may have some terms. Different terms share a
 * bucket, so the caller must check each candidate.
 */
export class TermIndex<Item> {
  #buckets: Item[][] = Array.from({ length: BUCKETS }, () => []);

  add(item: Item, terms: readonly string[]): void {
    for (const term of terms) {
      const bucket = this.#bucketOf(term);
      if (bucket.at(-1) !== item) bucket.push(item);
    }
  }

  /** Returns the smallest of the terms' buckets, or `undefined` if there are no terms to narrow by. */
  candidates(terms: readonly string[]): readonly Item[] | undefined {
    return terms.map((term) => this.#bucketOf(term)).sort((a, b) => a.length - b.length)[0];
  }

  keep(wanted: (item: Item) => boolean): void {
    this.#buckets = this.#buckets.map((bucket) => bucket.filter(wanted));
  }

  /** Hashes the term with FNV-1a. */
  #bucketOf(term: string): Item[] {
    let hash = 0x811c9dc5;
    for (let index = 0; index < term.length; index++) hash = Math.imul(hash ^ term.charCodeAt(index), 0x01000193);
    return this.#buckets[(hash ^ (hash >>> 16)) & (BUCKETS - 1)] as Item[];
  }
}
