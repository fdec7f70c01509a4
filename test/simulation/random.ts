import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";

/** A seeded random number generator. */
export class Random {
  readonly #seed: string;
  #blocks = 0;
  #unused = Buffer.alloc(0);

  constructor(seed: number | string) {
    this.#seed = String(seed);
  }

  bytes(count: number) {
    while (this.#unused.length < count) {
      const block = crypto.createHash("shake256", { outputLength: 4096 }).update(`${this.#seed} ${this.#blocks++}`);
      this.#unused = Buffer.concat([this.#unused, block.digest()]);
    }
    const bytes = this.#unused.subarray(0, count);
    this.#unused = this.#unused.subarray(count);
    return bytes;
  }

  fraction() {
    return this.bytes(4).readUInt32BE() / 2 ** 32;
  }

  chance(probability: number) {
    return this.fraction() < probability;
  }

  /** A whole number, with both ends included. */
  between(least: number, most: number) {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  /** From 0 to `longest`, each order of magnitude as likely as the next: races hide at every scale. */
  duration(longest: number) {
    return Math.floor((longest + 1) ** this.fraction()) - 1;
  }

  pick<Item>(items: readonly Item[]) {
    return items[this.between(0, items.length - 1)] as Item;
  }
}

/** Makes the product's own jitter, tokens and nonces depend on the seed. Returns a function that undoes this. */
export function replaceEntropy(random: Random) {
  const { random: fraction } = Math;
  const { randomBytes, randomUUID } = crypto;
  Math.random = () => random.fraction();
  Object.assign(crypto, {
    randomBytes: (count: number) => random.bytes(count),
    randomUUID: () => random.bytes(16).toString("hex"),
  });
  Object.assign(crypto.webcrypto, { getRandomValues: ({ length }: Uint8Array) => random.bytes(length) });
  syncBuiltinESMExports();
  return () => {
    Math.random = fraction;
    Object.assign(crypto, { randomBytes, randomUUID });
    Reflect.deleteProperty(crypto.webcrypto, "getRandomValues");
    syncBuiltinESMExports();
  };
}
