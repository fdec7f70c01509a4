import { type Clock, MINUTE, repeat, SECOND } from "../../base/clock.js";
import type { Limits } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import { BlobTable } from "../../store/tables/blob-table.js";
import { DiskTable } from "../../store/tables/disk-table.js";
import { StorageUsageTable } from "../../store/tables/storage-usage-table.js";
import type { Transaction } from "../../store/transaction.js";

/** What a disk, a file or a cache entry counts besides its bytes, so that the quota bounds their number too. */
export const ENTRY_BYTES = 4096;
/** What has expired or been replaced stays this long for those who are reading it, unless its room is needed. */
const READERS_GRACE = 15 * MINUTE;
const CHUNKS_PER_DELETE = 16;
/** A running total in the database would be one row that every process waits to write. */
const RECOUNT_INTERVAL = 5 * SECOND;

export interface StorageDeps {
  store: Store;
  limits: Limits;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

/** The room that each node's cache and disks take: given out under its quota, and taken back from what has expired. */
export class StorageQuota {
  readonly #deps: StorageDeps;
  /** The bytes of all nodes: those last counted, and those that this process has given out since. */
  #total?: { bytes: number; countedAt: number };

  constructor(deps: StorageDeps) {
    this.#deps = deps;
  }

  startSweeping(): void {
    const { clock, log, signal } = this.#deps;
    void repeat(clock, MINUTE, signal, () => inBackground(this.#sweep(), log));
  }

  /** Changes what a node has stored, while no other process does. */
  withOwnerLock<Result>(owner: string, work: (tx: Transaction, used: number) => Promise<Result>): Promise<Result> {
    return this.#deps.store.write(async (tx) => work(tx, await tx.of(StorageUsageTable).lock(owner)));
  }

  /** Does the work that stores the bytes, if the node and the pool have room for them. */
  async allocate(owner: string, bytes: number, work: (tx: Transaction) => Promise<void>): Promise<void> {
    const quota = this.#deps.limits.storageBytesPerNode;
    await this.#reserve(bytes);
    for (;;) {
      const outcome = await this.withOwnerLock(owner, async (tx, used) => {
        if (used + bytes > quota) return (await reclaim(tx, owner, tx.now)) ? "again" : "full";
        await work(tx);
        await tx.of(StorageUsageTable).add(owner, bytes);
        return "done";
      });
      if (outcome === "done") return;
      this.#total = undefined;
      if (outcome === "again") continue;
      throw new RpcError(
        "RESOURCE_EXHAUSTED",
        `This pool keeps ${quota} bytes for one node's cache and disks together, and they are used up. ` +
          "Delete files, or let cache entries expire.",
      );
    }
  }

  /** Node ids are free, so their quotas alone would not keep the database from filling. */
  async #reserve(bytes: number): Promise<void> {
    const { store, clock, limits } = this.#deps;
    do {
      if (!this.#total || clock.now() - this.#total.countedAt >= RECOUNT_INTERVAL) {
        this.#total = {
          bytes: await store.read((tables) => tables.of(StorageUsageTable).total()),
          countedAt: clock.now(),
        };
      }
      if (this.#total.bytes + bytes <= limits.storageBytes) {
        this.#total.bytes += bytes;
        return;
      }
    } while (await this.#reclaimAny(clock.now()));
    throw new RpcError(
      "RESOURCE_EXHAUSTED",
      `This pool keeps ${limits.storageBytes} bytes for the caches and disks of all its nodes, and they are used up. ` +
        "Delete files, or ask its operator for more room.",
    );
  }

  async #sweep(): Promise<void> {
    const { clock, signal } = this.#deps;
    const time = clock.now() - READERS_GRACE;
    while (!signal.aborted && (await this.#reclaimAny(time)));
  }

  /** Says whether any node had something that expired by this time. */
  async #reclaimAny(time: number): Promise<boolean> {
    const owner = await this.#deps.store.read((tables) => tables.of(StorageUsageTable).ownerWithExpired(time));
    if (!owner) return false;
    await this.withOwnerLock(owner, (tx) => reclaim(tx, owner, time));
    this.#total = undefined;
    return true;
  }
}

/** Deletes a little of what expired by this time, since jobs share the commit. Says whether there was any. */
async function reclaim(tx: Transaction, owner: string, time: number): Promise<boolean> {
  const blobs = tx.of(BlobTable);
  const disk = await tx.of(DiskTable).deleteExpired(owner, time);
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
  await tx.of(StorageUsageTable).add(owner, -freed);
  return freed > 0 || expired.length > 0;
}
