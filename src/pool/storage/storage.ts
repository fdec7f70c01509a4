import { noCipher } from "../../base/at-rest-cipher.js";
import { DAY, HOUR } from "../../base/clock.js";
import { CallError } from "../../rpc/connector.js";
import { Disks } from "../../store/disks.js";
import type { DiskAddress } from "./disk-address.js";
import { type Shelf, Shelves } from "./shelves.js";
import { ENTRY_BYTES, Space, type StorageParts } from "./space.js";

/** Counted from a disk's last use. */
const DISK_LIFE = 30 * DAY;

/** The nodes' caches and disks. They are in the database, so every process of a pool sees the same. */
export class Storage {
  readonly shelves: Shelves;
  readonly #parts: StorageParts;
  readonly #space: Space;

  constructor(parts: StorageParts) {
    this.#parts = parts;
    this.#space = new Space(parts);
    this.shelves = new Shelves(parts, this.#space);
    this.#space.startSweeping();
  }

  cacheOf(node: string): Shelf {
    return { id: `cache ${node}`, owner: node, seal: noCipher };
  }

  createDisk(owner: string, { id, keyCheck }: DiskAddress): Promise<void> {
    return this.#space.take(owner, ENTRY_BYTES, (tx) =>
      tx.of(Disks).insert({ id, owner, keyCheck, version: 1, expiresAt: tx.now + DISK_LIFE }),
    );
  }

  async disk({ id, keyCheck, seal }: DiskAddress): Promise<Shelf & { version: number }> {
    const { store, clock } = this.#parts;
    const disk = await store.read((tables) => tables.of(Disks).find(id, clock.now()));
    if (!disk) {
      throw new CallError(
        "NOT_FOUND",
        `This pool has no such disk. A disk stays on the pool that made it, until ${DISK_LIFE / DAY} days after its last use.`,
      );
    }
    if (disk.keyCheck !== keyCheck) throw new CallError("PERMISSION_DENIED", keyFault(disk.keyCheck, keyCheck));
    // Not every read is worth a commit.
    if (disk.expiresAt < clock.now() + DISK_LIFE - HOUR) {
      await this.#space.change(disk.owner, (tx) => tx.of(Disks).prolong(id, tx.now + DISK_LIFE));
    }
    return { id, owner: disk.owner, seal, version: disk.version };
  }
}

function keyFault(expected: string, given: string): string {
  if (!expected) return "This disk is not encrypted. Open it without a key.";
  return given ? "That is not this disk's key." : "This disk is encrypted. Give its key, or a URL that includes it.";
}
