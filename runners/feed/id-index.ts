import { seededHash } from "./hash.js";
import { NumberColumn } from "./number-column.js";

const ID_BYTES = 32;
const hash = seededHash();

/** Numbers events' ids as rows 0, 1, 2 and so on, and keeps them as bytes. */
export class IdIndex {
  readonly #bytes = new NumberColumn(Uint8Array);
  /** An id's key is its hash or, if that is taken, the next free number. */
  readonly #rows = new Map<number, number>();

  get size(): number {
    return this.#rows.size;
  }

  rowOf(id: string): number | undefined {
    return this.#rows.get(this.#keyOf(id));
  }

  /** Returns the row of an id that was not there yet. The id must be 64 digits of lower-case hex. */
  add(id: string): number {
    const row = this.size;
    this.#rows.set(this.#keyOf(id), row);
    for (const [at, byte] of Buffer.from(id, "hex").entries()) this.#bytes.set(row * ID_BYTES + at, byte);
    return row;
  }

  idAt(row: number): string {
    const bytes = Buffer.allocUnsafe(ID_BYTES);
    for (let at = 0; at < ID_BYTES; at++) bytes[at] = this.#bytes.get(row * ID_BYTES + at);
    return bytes.toString("hex");
  }

  #keyOf(id: string): number {
    // V8 stores a key of 30 bits without an object of its own.
    for (let key = hash(id) >>> 2; ; key++) {
      const row = this.#rows.get(key);
      if (row === undefined || this.idAt(row) === id) return key;
    }
  }
}
