import { randomBytes } from "node:crypto";
import type { Clock } from "../../../base/clock.js";
import type { Connector } from "../../../rpc/connector.js";
import { cacheEntry, LocalCache, PoolCache } from "./cache.js";
import { checkSuccess } from "./check-success.js";
import { Disk } from "./disk.js";

/** The cache and the disks, for one job. The methods are documented on `JobContext`. */
export interface JobStorage {
  cacheSet(key: string, value: unknown, version?: number, expireAt?: number, local?: boolean): Promise<void>;
  cacheGet<Value = unknown>(key: string, lastVersion?: number, local?: boolean): Promise<Value | undefined>;
  createStorage(name?: string, encryptionKey?: string, includeEncryptionKeyInUrl?: boolean): Promise<Disk>;
  openStorage(url: string, encryptionKey?: string): Promise<Disk>;
}

export type JobStorageFactory = (job: { encrypted: boolean }, signal: AbortSignal) => JobStorage;

/**
 * Creates a node's caches, and returns a function that gives each job its access to them and to disks. That access
 * never stores an encrypted job's data in clear.
 */
export function nodeStorage(connector: Connector, token: Uint8Array, clock: Clock): JobStorageFactory {
  const caches = { local: new LocalCache(clock), pool: new PoolCache(connector, token) };

  return ({ encrypted }, signal) => {
    // The key travels apart from the URL in both calls, since OpenAgents' pool cannot open a URL that includes one.
    async function openStorage(url: string, givenKey?: string): Promise<Disk> {
      const encryptionKey = givenKey || URL.parse(url)?.searchParams.get("key") || undefined;
      const opened = await connector.openDisk({ url: url.replace(/[?&]key=[^&]*$/, ""), encryptionKey }, { signal });
      checkSuccess(opened, "open the disk");
      // A key means that the disk is encrypted, since the pool refuses a key for a disk that has none.
      return new Disk({
        connector,
        url,
        diskId: opened.diskId,
        writable: Boolean(encryptionKey) || !encrypted,
        signal,
      });
    }

    return {
      cacheSet: async (key, value, version = 0, expireAt = 0, local = true) =>
        caches[local ? "local" : "pool"].set(key, cacheEntry(value, version, expireAt), signal),
      cacheGet: async <Value>(key: string, lastVersion = 0, local = true) =>
        (await caches[local ? "local" : "pool"].get(key, lastVersion, signal)) as Value | undefined,
      async createStorage(name, givenKey, includeEncryptionKeyInUrl = false) {
        const ownKey = encrypted && !givenKey ? randomBytes(32).toString("hex") : undefined;
        const encryptionKey = ownKey ?? givenKey;
        // An encrypted job sends no name, because a foreign pool may store it in clear.
        const { url } = await connector.createDisk({ encryptionKey, name: encrypted ? undefined : name }, { signal });
        if (!encryptionKey || !(ownKey || includeEncryptionKeyInUrl)) return openStorage(url, encryptionKey);
        return openStorage(`${url}${url.includes("?") ? "&" : "?"}${new URLSearchParams({ key: encryptionKey })}`);
      },
      openStorage,
    };
  };
}
