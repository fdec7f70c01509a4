import { noCipher } from "../../base/at-rest-cipher.js";
import { DAY, HOUR } from "../../base/clock.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { BlobStore, type Bucket } from "./blob-store.js";
import type { DiskAddress } from "./disk-address.js";
import { ENTRY_BYTES, type StorageDeps, StorageQuota } from "./storage-quota.js";

/** A disk is deleted this long after its last use. */
const DISK_TTL = 30 * DAY;

/** The nodes' caches and disks. They are stored in the database, so all processes of a pool share them. */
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
    return { id: `cache ${node}`, owner: node, cipher: noCipher };
  }

  createDisk(owner: string, { id, keyCheck }: DiskAddress): Promise<void> {
    return this.#quota.allocate(owner, ENTRY_BYTES, (tx) =>
      tx.disks.insert({ id, owner, keyCheck, version: 1, expiresAt: tx.now + DISK_TTL }),
    );
  }

  /** Finds a disk, checks the key, and extends the disk's expiry. */
  async disk({ id, keyCheck, cipher }: DiskAddress): Promise<Bucket & { version: number }> {
    const { store, clock } = this.#deps;
    const disk = await store.read((tables) => tables.disks.find(id, clock.now()));
    if (!disk) {
      throw new RpcError(
        "NOT_FOUND",
        `This pool has no such disk. A disk stays on the pool that made it, until ${DISK_TTL / DAY} days after its last use.`,
      );
    }
    if (disk.keyCheck !== keyCheck) throw new RpcError("PERMISSION_DENIED", wrongKeyMessage(disk.keyCheck, keyCheck));
    // Extend the expiry at most once an hour, so that most reads need no commit.
    if (disk.expiresAt < clock.now() + DISK_TTL - HOUR) {
      await this.#quota.withOwnerLock(disk.owner, (tx) => tx.disks.setExpiry(id, tx.now + DISK_TTL));
    }
    return { id, owner: disk.owner, cipher, version: disk.version };
  }
}

function wrongKeyMessage(expected: string, given: string): string {
  if (!expected) return "This disk is not encrypted. Open it without a key.";
  return given ? "That is not this disk's key." : "This disk is encrypted. Give its key, or a URL that includes it.";
}
