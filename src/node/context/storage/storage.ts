import { randomBytes } from "node:crypto";
import type { Clock } from "../../../base/clock.js";
import type { Connector } from "../../../rpc/connector.js";
import { cacheEntry, LocalCache, PoolCache } from "./cache.js";
import { checkSuccess } from "./check-success.js";
import { Disk } from "./disk.js";

/** The cache and the disks, as one job may use them. */
export interface JobStorage {
  /** `expireAt` is a time in milliseconds, or 0 for never. The entry stays in this process unless `local` is false. */
  cacheSet(key: string, value: unknown, version?: number, expireAt?: number, local?: boolean): Promise<void>;
  /** Gives nothing if there is no such entry, or if `lastVersion` is neither 0 nor the entry's version. */
  cacheGet<Value = unknown>(key: string, lastVersion?: number, local?: boolean): Promise<Value | undefined>;
  /** Makes a new disk. An encrypted job that gives no key gets a random one, which the URL includes. */
  createStorage(name?: string, encryptionKey?: string, includeEncryptionKeyInUrl?: boolean): Promise<Disk>;
  /** An encrypted job can write only to a disk that has a key. */
  openStorage(url: string, encryptionKey?: string): Promise<Disk>;
}

export type JobStorageFactory = (job: { encrypted: boolean }, signal: AbortSignal) => JobStorage;

/** A node's storage. Whatever a job does through it, nothing of an encrypted one comes to rest in clear. */
export function nodeStorage(connector: Connector, token: Uint8Array, clock: Clock): JobStorageFactory {
  const caches = { local: new LocalCache(clock), pool: new PoolCache(connector, token) };

  return ({ encrypted }, signal) => {
    async function openStorage(url: string, encryptionKey?: string): Promise<Disk> {
      const opened = await connector.openDisk({ url, encryptionKey }, { signal });
      checkSuccess(opened, "open the disk");
      // The pool refuses a key for a disk that has none.
      const keyed = Boolean(encryptionKey || URL.parse(url)?.searchParams.get("key"));
      return new Disk({ connector, url, diskId: opened.diskId, writable: keyed || !encrypted, signal });
    }

    return {
      cacheSet: async (key, value, version = 0, expireAt = 0, local = true) =>
        caches[local ? "local" : "pool"].set(key, cacheEntry(value, version, expireAt), signal),
      cacheGet: async <Value>(key: string, lastVersion = 0, local = true) =>
        (await caches[local ? "local" : "pool"].get(key, lastVersion, signal)) as Value | undefined,
      async createStorage(name, givenKey, includeEncryptionKeyInUrl = false) {
        const keying =
          encrypted && !givenKey
            ? { encryptionKey: randomBytes(32).toString("hex"), includeEncryptionKeyInUrl: true }
            : { encryptionKey: givenKey, includeEncryptionKeyInUrl };
        // Another pool may store the name as it is.
        const { url } = await connector.createDisk({ ...keying, name: encrypted ? undefined : name }, { signal });
        return openStorage(url, keying.encryptionKey);
      },
      openStorage,
    };
  };
}
