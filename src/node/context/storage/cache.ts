import { deserialize, serialize } from "node:v8";
import { LRUCache } from "lru-cache";
import { type AtRestCipher, cipherOf } from "../../../base/at-rest-cipher.js";
import type { Clock } from "../../../base/clock.js";
import { MIB } from "../../../base/limits.js";
import { CHUNK_BYTES, joinChunks, SingleMessage, uploadMessages } from "../../../rpc/chunks.js";
import type { Connector } from "../../../rpc/connector.js";
import { checkSuccess } from "./check-success.js";

const LOCAL_BYTES = 64 * MIB;
/** The approximate memory overhead of one entry. */
const ENTRY_BYTES = 512;
/** Catches an expiry given in seconds: as milliseconds this is in 1973, and as seconds in the year 5138. */
const EARLIEST_EXPIRY = 1e11;

export interface CacheEntry {
  value: unknown;
  version: number;
  /** In milliseconds since the epoch, or 0 for never. */
  expireAt: number;
}

/** A key-value cache. Values are copied in and out, as by `structuredClone`, so no job can change another's value. */
export interface JobCache {
  set(key: string, entry: CacheEntry, signal: AbortSignal): Promise<void>;
  /** Returns `undefined` if there is no entry, or if `lastVersion` is neither 0 nor the entry's version. */
  get(key: string, lastVersion: number, signal: AbortSignal): Promise<unknown>;
}

/** Validates the arguments of `cacheSet`. Throws a RangeError for numbers that can only be a mistake. */
export function cacheEntry(value: unknown, version: number, expireAt: number): CacheEntry {
  if (!Number.isSafeInteger(version) || version < 0) {
    throw new RangeError(`A cache entry's version must be a whole number from 0 up, and ${version} is not.`);
  }
  if (expireAt !== 0 && !(expireAt >= EARLIEST_EXPIRY)) {
    throw new RangeError(`expireAt is ${expireAt}. It must be a time in milliseconds, such as Date.now() + 60_000.`);
  }
  return { value, version, expireAt: Math.min(Math.ceil(expireAt), Number.MAX_SAFE_INTEGER) };
}

/** A cache in this process's memory. When it is full, the least recently used entries are evicted. */
export class LocalCache implements JobCache {
  readonly #clock: Clock;
  readonly #entries = new LRUCache<string, Omit<CacheEntry, "value"> & { data: Buffer }>({
    maxSize: LOCAL_BYTES,
    sizeCalculation: ({ data }, key) => data.length + key.length + ENTRY_BYTES,
  });

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async set(key: string, { value, version, expireAt }: CacheEntry): Promise<void> {
    if (this.#entries.set(key, { data: serialize(value), version, expireAt }).has(key)) return;
    throw new RangeError(`The value is larger than the local cache's ${LOCAL_BYTES} bytes. Set it with local = false.`);
  }

  async get(key: string, lastVersion: number): Promise<unknown> {
    const entry = this.#entries.get(key);
    if (!entry || (lastVersion !== 0 && lastVersion !== entry.version)) return undefined;
    if (entry.expireAt !== 0 && entry.expireAt <= this.#clock.now()) return undefined;
    // Copy first: a deserialized typed array is a view of its source bytes, so the caller could change the cached
    // entry.
    return deserialize(Buffer.from(entry.data));
  }
}

/**
 * A cache in the pool's database. Keys and values are always encrypted with the node's token, whether or not the job
 * is.
 */
export class PoolCache implements JobCache {
  readonly #connector: Connector;
  readonly #cipher: AtRestCipher;

  constructor(connector: Connector, token: Uint8Array) {
    this.#connector = connector;
    this.#cipher = cipherOf(token);
  }

  async set(key: string, { value, version, expireAt }: CacheEntry, signal: AbortSignal): Promise<void> {
    const name = this.#cipher.hashName(key);
    const data = this.#cipher.encrypt(serialize(value), name);
    const fields = { key: name, version, expireAt };
    const upload = data.length <= CHUNK_BYTES ? new SingleMessage({ data, ...fields }) : uploadMessages(fields, [data]);
    checkSuccess(await this.#connector.cacheSet(upload, { signal }), "keep the cache entry");
  }

  async get(key: string, lastVersion: number, signal: AbortSignal): Promise<unknown> {
    const name = this.#cipher.hashName(key);
    const ciphertext = await joinChunks(this.#connector.cacheGet({ key: name, lastVersion }, { signal }));
    return ciphertext && deserialize(this.#cipher.decrypt(ciphertext, name));
  }
}
