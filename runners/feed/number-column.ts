const PAGE_BITS = 14;
const PAGE_MASK = 2 ** PAGE_BITS - 1;

type Page = Uint8Array | Uint32Array | Float64Array;

/** A growing array of numbers outside the JavaScript heap. It grows by pages, so it is never copied. */
export class NumberColumn {
  readonly #Page: new (
    length: number,
  ) => Page;
  readonly #pages: Page[] = [];

  constructor(type: new (length: number) => Page) {
    this.#Page = type;
  }

  /** Returns 0 where nothing was set. */
  get(index: number): number {
    return this.#pages[index >>> PAGE_BITS]?.[index & PAGE_MASK] ?? 0;
  }

  /** Yields the indexes that hold this value, in order. */
  *indexesOf(value: number): Generator<number> {
    for (const [number, page] of this.#pages.entries()) {
      for (let at = page.indexOf(value); at >= 0; at = page.indexOf(value, at + 1)) yield number * page.length + at;
    }
  }

  set(index: number, value: number): void {
    while (this.#pages.length <= index >>> PAGE_BITS) this.#pages.push(new this.#Page(PAGE_MASK + 1));
    (this.#pages[index >>> PAGE_BITS] as Page)[index & PAGE_MASK] = value;
  }
}
