import { type Clock, MINUTE, repeat, SECOND } from "../../base/clock.js";
import type { Limits } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { Transaction } from "../../store/transaction.js";

/** Each disk, file and cache entry is charged this on top of its size, so that the quota also limits their number. */
export const ENTRY_BYTES = 4096;
/** An expired or replaced blob is kept this long for reads in progress, unless its space is needed. */
const READERS_GRACE = 15 * MINUTE;
const CHUNKS_PER_DELETE = 16;
/**
 * How often the pool's total is summed again. A running total in the database would be one row that every process
 * contends for.
 */
const RECOUNT_INTERVAL = 5 * SECOND;

export interface StorageDeps {
  store: Store;
  limits: Limits;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

/** An owner's limit, and the error for when it is reached. */
export interface Quota {
  bytes: number;
  full: string;
}

/** Enforces the storage quotas of each node and of the whole pool, and frees the space of expired blobs and disks. */
export class StorageQuota {
  readonly #deps: StorageDeps;
  /** The bytes used by all nodes: the last sum, plus what this process has allocated since. */
  #total?: { bytes: number; countedAt: number };

  constructor(deps: StorageDeps) {
    this.#deps = deps;
  }

  startSweeping(): void {
    const { clock, log, signal } = this.#deps;
    void repeat(clock, MINUTE, signal, () => inBackground(this.#sweep(), log));
  }

  /** Runs a transaction that locks the node's storage against other processes. `used` is the node's usage in bytes. */
  withOwnerLock<Result>(owner: string, work: (tx: Transaction, used: number) => Promise<Result>): Promise<Result> {
    return this.#deps.store.write(async (tx) => work(tx, await tx.storageUsage.lock(owner)));
  }

  /** Charges `bytes` to the node and runs `work` in the same transaction. Throws an `RpcError` if a quota is full. */
  async allocate(owner: string, bytes: number, work: (tx: Transaction) => Promise<void>, own?: Quota): Promise<void> {
    const quota = own?.bytes ?? this.#deps.limits.storageBytesPerNode;
    await this.#reserve(bytes);
    for (;;) {
      const outcome = await this.withOwnerLock(owner, async (tx, used) => {
        if (used + bytes > quota) return (await reclaim(tx, owner, tx.now)) ? "again" : "full";
        await work(tx);
        await tx.storageUsage.add(owner, bytes);
        return "done";
      });
      if (outcome === "done") return;
      this.#total = undefined;
      if (outcome === "again") continue;
      throw new RpcError(
        "RESOURCE_EXHAUSTED",
        own?.full ??
          `This pool keeps ${quota} bytes for one node's cache and disks together, and they are used up. ` +
            "Delete files, or let cache entries expire.",
      );
    }
  }

  /**
   * Reserves space in the pool's total. Anyone can create node ids, so per-node quotas alone would not bound the
   * database.
   */
  async #reserve(bytes: number): Promise<void> {
    const { store, clock, limits } = this.#deps;
    do {
      if (!this.#total || clock.monotonic() - this.#total.countedAt >= RECOUNT_INTERVAL) {
        this.#total = {
          bytes: await store.read((tables) => tables.storageUsage.total()),
          countedAt: clock.monotonic(),
        };
      }
      if (this.#total.bytes + bytes <= limits.storageBytes) {
        this.#total.bytes += bytes;
        return;
      }
    } while (await this.#reclaimAny(clock.now()));
    throw new RpcError(
      "RESOURCE_EXHAUSTED",
      `This pool keeps ${limits.storageBytes} bytes for all files, caches and disks, and they are used up. ` +
        "Delete files, or ask its operator for more room.",
    );
  }

  async #sweep(): Promise<void> {
    const { clock, signal } = this.#deps;
    const time = clock.now() - READERS_GRACE;
    while (!signal.aborted && (await this.#reclaimAny(time)));
  }

  /** Frees some of one node's data that expired by `time`. Returns `false` if no node has any. */
  async #reclaimAny(time: number): Promise<boolean> {
    const owner = await this.#deps.store.read((tables) => tables.storageUsage.ownerWithExpired(time));
    if (!owner) return false;
    await this.withOwnerLock(owner, (tx) => reclaim(tx, owner, time));
    this.#total = undefined;
    return true;
  }
}

/**
 * Deletes the node's data that expired by `time`, only a few chunks per call because jobs share the commit. Returns
 * whether there was any.
 */
async function reclaim(tx: Transaction, owner: string, time: number): Promise<boolean> {
  const { blobs } = tx;
  const disk = await tx.disks.deleteExpired(owner, time);
  if (disk) await blobs.unlinkAll(disk);
  let freed = disk ? ENTRY_BYTES : 0;
  let budget = CHUNKS_PER_DELETE;
  const expired = await blobs.expired(owner, time, budget);
  for (const blob of expired) {
    const chunks = Math.max(0, blob.chunks - budget);
    await blobs.deleteChunksFrom(blob.id, chunks);
    if (chunks > 0) {
      await blobs.save({ ...blob, name: null, chunks, expiresAt: 0 });
      break;
    }
    await blobs.delete(blob.id);
    budget -= blob.chunks;
    freed += blob.bytes;
  }
  await tx.storageUsage.add(owner, -freed);
  return freed > 0 || expired.length > 0;
}
