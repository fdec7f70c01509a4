import { randomUUID } from "node:crypto";
import type { AtRestCipher } from "../../base/at-rest-cipher.js";
import { MINUTE, sleep } from "../../base/clock.js";
import { freeBuffers } from "../../base/free-buffers.js";
import { type ByteSource, toChunks } from "../../rpc/chunks.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { inBackground } from "../../store/in-background.js";
import { BlobTable, type StoredBlob } from "../../store/tables/blob-table.js";
import { DiskTable } from "../../store/tables/disk-table.js";
import type { Transaction } from "../../store/transaction.js";
import { ENTRY_BYTES, type StorageDeps, type StorageQuota } from "./storage-quota.js";

export const NEVER = Number.MAX_SAFE_INTEGER;
/** A write that pauses for longer is given up, as one whose pool process died must be. */
const DRAFT_TTL = 15 * MINUTE;
const SMALL_CHUNK_BYTES = 16 * 1024;
const LABELS_PER_PAGE = 500;

/** A disk, or a node's cache. */
export interface Bucket {
  id: string;
  /** The node whose quota it counts against. */
  owner: string;
  seal: AtRestCipher;
}

export interface BlobUpload {
  key: string;
  label: string;
  expiresAt: number;
  source: ByteSource;
  signal: AbortSignal;
}

export interface BlobContent {
  label: string;
  chunks: AsyncIterable<Buffer>;
}

/** Bytes under keys, moved a chunk at a time. An entry appears whole or not at all, and is read as it was when found. */
export class BlobStore {
  readonly #parts: StorageDeps;
  readonly #quota: StorageQuota;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(parts: StorageDeps, space: StorageQuota) {
    this.#parts = parts;
    this.#quota = space;
  }

  async put(shelf: Bucket, { key, label, expiresAt, source, signal }: BlobUpload): Promise<void> {
    // This is how a cache entry is deleted, so it must work when there is no room.
    if (expiresAt <= this.#parts.clock.now()) return this.delete(shelf, key);
    const { owner, seal } = shelf;
    const id = randomUUID();
    const name = seal.hashName(key);
    const blob = { id, owner, shelf: shelf.id, label: seal.encrypt(Buffer.from(label), name).toString("base64") };
    let chunks = 0;
    let bytes = 0;
    try {
      for await (const { data, last } of toChunks(source)) {
        const cost = data.length + (chunks === 0 ? ENTRY_BYTES : 0);
        const sealed = seal.encrypt(data, chunkContext(name, id, chunks, last));
        bytes += cost;
        chunks++;
        const append = (): Promise<void> =>
          this.#quota.allocate(owner, cost, (tx) => {
            if (signal.aborted) throw new RpcError("CANCELLED", "The caller left before the write was complete.");
            const state = last ? { name, expiresAt } : { name: null, expiresAt: tx.now + DRAFT_TTL };
            return addChunk(tx, { ...blob, ...state, bytes, chunks }, sealed);
          });
        await (data.length > SMALL_CHUNK_BYTES ? this.#inTurn(append) : append());
        freeBuffers(data, sealed);
      }
    } catch (error) {
      const abandon = (tx: Transaction): Promise<void> => tx.of(BlobTable).abandonUpload(id);
      if (chunks > 0) await inBackground(this.#quota.withOwnerLock(owner, abandon), this.#parts.log);
      throw error;
    }
  }

  async find({ id, seal }: Bucket, key: string): Promise<BlobContent | undefined> {
    const { store, clock } = this.#parts;
    const name = seal.hashName(key);
    const blob = await store.read((tables) => tables.of(BlobTable).find(id, name, clock.now()));
    return blob && { label: decryptLabel(seal, name, blob.label), chunks: this.#read(blob, name, seal) };
  }

  delete({ id, owner, seal }: Bucket, key: string): Promise<void> {
    return this.#quota.withOwnerLock(owner, async (tx) => {
      if (await tx.of(BlobTable).unlink(id, seal.hashName(key), tx.now)) await tx.of(DiskTable).incrementVersion(id);
    });
  }

  async *labels({ id, seal }: Bucket): AsyncGenerator<string> {
    const { store, clock } = this.#parts;
    for (let after = ""; ; await sleep(clock, 0)) {
      const page = await store.read((tables) => tables.of(BlobTable).labelsAfter(id, after, LABELS_PER_PAGE));
      for (const { name, label } of page) {
        yield decryptLabel(seal, name, label);
        after = name;
      }
      if (page.length < LABELS_PER_PAGE) return;
    }
  }

  async *#read({ id, chunks }: StoredBlob, name: string, seal: AtRestCipher): AsyncGenerator<Buffer> {
    const { store, clock } = this.#parts;
    for (let number = 0; number < chunks; number++) {
      // SQLite answers without a turn of the event loop, in which jobs would move.
      if (number > 0) await sleep(clock, 0);
      const sealed = await store.read((tables) => tables.of(BlobTable).chunk(id, number));
      if (!sealed) throw new RpcError("ABORTED", "It was replaced or deleted while it was being read. Read it again.");
      yield seal.decrypt(sealed, chunkContext(name, id, number, number === chunks - 1));
    }
  }

  /** However many files are being written, a commit that jobs wait for carries one large chunk at most. */
  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => {});
    return done;
  }
}

/** Takes a blob one chunk on, to the state given. */
async function addChunk(tx: Transaction, blob: StoredBlob, data: Buffer): Promise<void> {
  const blobs = tx.of(BlobTable);
  if (blob.chunks > 1 && !(await blobs.exists(blob.id, tx.now))) {
    throw new RpcError("ABORTED", `The write paused for over ${DRAFT_TTL / MINUTE} minutes. Start it again.`);
  }
  if (blob.name) {
    await blobs.unlink(blob.shelf, blob.name, tx.now);
    await tx.of(DiskTable).incrementVersion(blob.shelf);
  }
  await blobs.save(blob);
  await blobs.addChunk(blob.id, blob.chunks - 1, data);
}

function chunkContext(name: string, id: string, number: number, last: boolean): string {
  return `${name} ${id} ${number} ${last}`;
}

function decryptLabel(seal: AtRestCipher, name: string, label: string): string {
  return seal.decrypt(Buffer.from(label, "base64"), name).toString();
}
