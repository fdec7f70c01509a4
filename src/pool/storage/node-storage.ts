import { noCipher } from "../../base/at-rest-cipher.js";
import { DAY, HOUR } from "../../base/clock.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { DiskTable } from "../../store/tables/disk-table.js";
import { BlobStore, type Bucket } from "./blob-store.js";
import type { DiskAddress } from "./disk-address.js";
import { ENTRY_BYTES, type StorageDeps, StorageQuota } from "./storage-quota.js";

/** Counted from a disk's last use. */
const DISK_TTL = 30 * DAY;

/** The nodes' caches and disks. They are in the database, so every process of a pool sees the same. */
export class NodeStorage {
  readonly blobs: BlobStore;
  readonly #deps: StorageDeps;
  readonly #quota: StorageQuota;

  constructor(deps: StorageDeps) {
    this.#deps = deps;
    this.#quota = new StorageQuota(deps);
    this.blobs = new BlobStore(deps, this.#quota);
    this.#quota.startSweeping();
  }

  cacheOf(node: string): Bucket {
    return { id: `cache ${node}`, owner: node, seal: noCipher };
  }

  createDisk(owner: string, { id, keyCheck }: DiskAddress): Promise<void> {
    return this.#quota.allocate(owner, ENTRY_BYTES, (tx) =>
      tx.of(DiskTable).insert({ id, owner, keyCheck, version: 1, expiresAt: tx.now + DISK_TTL }),
    );
  }

  async disk({ id, keyCheck, seal }: DiskAddress): Promise<Bucket & { version: number }> {
    const { store, clock } = this.#deps;
    const disk = await store.read((tables) => tables.of(DiskTable).find(id, clock.now()));
    if (!disk) {
      throw new RpcError(
        "NOT_FOUND",
        `This pool has no such disk. A disk stays on the pool that made it, until ${DISK_TTL / DAY} days after its last use.`,
      );
    }
    if (disk.keyCheck !== keyCheck) throw new RpcError("PERMISSION_DENIED", wrongKeyMessage(disk.keyCheck, keyCheck));
    // Not every read is worth a commit.
    if (disk.expiresAt < clock.now() + DISK_TTL - HOUR) {
      await this.#quota.withOwnerLock(disk.owner, (tx) => tx.of(DiskTable).setExpiry(id, tx.now + DISK_TTL));
    }
    return { id, owner: disk.owner, seal, version: disk.version };
  }
}

function wrongKeyMessage(expected: string, given: string): string {
  if (!expected) return "This disk is not encrypted. Open it without a key.";
  return given ? "That is not this disk's key." : "This disk is encrypted. Give its key, or a URL that includes it.";
}
