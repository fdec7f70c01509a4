import { randomUUID } from "node:crypto";
import type { AtRestCipher } from "../../base/at-rest-cipher.js";
import { MINUTE, sleep } from "../../base/clock.js";
import { freeBuffers } from "../../base/free-buffers.js";
import { Mutex } from "../../base/mutex.js";
import { type ByteSource, toChunks } from "../../rpc/chunks.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { inBackground } from "../../store/in-background.js";
import type { StoredBlob } from "../../store/tables/blob-table.js";
import type { Transaction } from "../../store/transaction.js";
import { ENTRY_BYTES, type Quota, type StorageDeps, type StorageQuota } from "./storage-quota.js";

/** The `expiresAt` of a blob that does not expire. */
export const NEVER = Number.MAX_SAFE_INTEGER;
/** An unfinished upload is discarded after this long without a new chunk, since its pool process may have died. */
const DRAFT_TTL = 15 * MINUTE;
const SMALL_CHUNK_BYTES = 16 * 1024;
const LABELS_PER_PAGE = 500;

/** A namespace of blobs: one disk, one node's cache, or the pool's results or uploads. */
export interface Bucket {
  id: string;
  /** The node whose quota it counts against. */
  owner: string;
  cipher: AtRestCipher;
  /** Replaces the quota of a node. */
  quota?: Quota;
}

export interface BlobUpload {
  key: string;
  /** A short text that is stored with the blob: a file's path, or a cache entry's version. */
  label: string;
  expiresAt: number;
  source: ByteSource;
  signal: AbortSignal;
}

export interface BlobContent {
  label: string;
  size: number;
  expiresAt: number;
  chunks: AsyncIterable<Buffer>;
  /** Like `chunks`, but starts at the chunk with this number. */
  chunksFrom(first: number): AsyncIterable<Buffer>;
}

/**
 * Stores blobs by key, one chunk at a time. A blob becomes visible only once it is complete, and a reader keeps seeing
 * the version that it found.
 */
export class BlobStore {
  readonly #deps: StorageDeps;
  readonly #quota: StorageQuota;
  /** Large chunks are written one at a time, so that a commit that jobs also wait for carries at most one. */
  readonly #largeChunks = new Mutex();

  constructor(deps: StorageDeps, quota: StorageQuota) {
    this.#deps = deps;
    this.#quota = quota;
  }

  async put(bucket: Bucket, { key, label, expiresAt, source, signal }: BlobUpload): Promise<void> {
    // Writing an expired entry is how a cache entry is deleted, so it must work even when the quota is full.
    if (expiresAt <= this.#deps.clock.now()) return this.delete(bucket, key);
    const { owner, cipher } = bucket;
    const id = randomUUID();
    const name = cipher.hashName(key);
    const blob = { id, owner, shelf: bucket.id, label: cipher.encrypt(Buffer.from(label), name).toString("base64") };
    let chunks = 0;
    let bytes = 0;
    try {
      for await (const { data, last } of toChunks(source)) {
        const cost = data.length + (chunks === 0 ? ENTRY_BYTES : 0);
        const encrypted = cipher.encrypt(data, chunkContext(name, id, chunks, last));
        bytes += cost;
        chunks++;
        const append = (): Promise<void> =>
          this.#quota.allocate(
            owner,
            cost,
            (tx) => {
              if (signal.aborted) throw new RpcError("CANCELLED", "The caller left before the write was complete.");
              const state = last ? { name, expiresAt } : { name: null, expiresAt: tx.now + DRAFT_TTL };
              return addChunk(tx, { ...blob, ...state, bytes, chunks }, encrypted);
            },
            bucket.quota,
          );
        await (data.length > SMALL_CHUNK_BYTES ? this.#largeChunks.run(append) : append());
        freeBuffers(data, encrypted);
      }
    } catch (error) {
      const abandon = (tx: Transaction): Promise<void> => tx.blobs.abandonUpload(id);
      if (chunks > 0) await inBackground(this.#quota.withOwnerLock(owner, abandon), this.#deps.log);
      throw error;
    }
  }

  async find({ id, cipher }: Bucket, key: string): Promise<BlobContent | undefined> {
    const { store, clock } = this.#deps;
    const name = cipher.hashName(key);
    const blob = await store.read((tables) => tables.blobs.find(id, name, clock.now()));
    if (!blob) return undefined;
    const chunksFrom = (first: number): AsyncIterable<Buffer> => this.#read(blob, name, cipher, first);
    const label = decryptLabel(cipher, name, blob.label);
    return { label, size: blob.bytes - ENTRY_BYTES, expiresAt: blob.expiresAt, chunks: chunksFrom(0), chunksFrom };
  }

  /** Keeps a blob at least until this time. With `adopt`, it moves to the quota of the bucket's owner, if that has room. */
  async keep({ id, owner, cipher, quota }: Bucket, key: string, until: number, adopt = false): Promise<void> {
    await this.#quota.withOwnerLock(owner, async (tx, used) => {
      const found = await tx.blobs.find(id, cipher.hashName(key), tx.now);
      if (found) await tx.storageUsage.lock(found.owner);
      // It may have been replaced before its owner was locked.
      const blob = found && (await tx.blobs.find(id, cipher.hashName(key), tx.now));
      if (!blob || blob.owner !== found.owner) return;
      const moves = adopt && blob.owner !== owner && used + blob.bytes <= (quota?.bytes ?? 0);
      await tx.blobs.reassign(blob.id, moves ? owner : blob.owner, Math.max(blob.expiresAt, until));
      if (!moves) return;
      await tx.storageUsage.add(owner, blob.bytes);
      await tx.storageUsage.add(blob.owner, -blob.bytes);
    });
  }

  delete({ id, owner, cipher }: Bucket, key: string): Promise<void> {
    return this.#quota.withOwnerLock(owner, async (tx) => {
      if (await tx.blobs.unlink(id, cipher.hashName(key), tx.now)) await tx.disks.incrementVersion(id);
    });
  }

  /** Yields the label of every blob in the bucket. */
  async *labels({ id, cipher }: Bucket): AsyncGenerator<string> {
    const { store, clock } = this.#deps;
    for (let after = ""; ; await sleep(clock, 0)) {
      const page = await store.read((tables) => tables.blobs.labelsAfter(id, after, LABELS_PER_PAGE));
      for (const { name, label } of page) {
        yield decryptLabel(cipher, name, label);
        after = name;
      }
      if (page.length < LABELS_PER_PAGE) return;
    }
  }

  async *#read({ id, chunks }: StoredBlob, name: string, cipher: AtRestCipher, first: number): AsyncGenerator<Buffer> {
    const { store, clock } = this.#deps;
    for (let number = first; number < chunks; number++) {
      // SQLite reads are synchronous, so yield to the event loop between chunks to let jobs run.
      if (number > 0) await sleep(clock, 0);
      const encrypted = await store.read((tables) => tables.blobs.chunk(id, number));
      if (!encrypted)
        throw new RpcError("ABORTED", "It was replaced or deleted while it was being read. Read it again.");
      yield cipher.decrypt(encrypted, chunkContext(name, id, number, number === chunks - 1));
    }
  }
}

/**
 * Appends a chunk and saves the blob's row. A blob gets its name with its last chunk, and then replaces the old one.
 */
async function addChunk(tx: Transaction, blob: StoredBlob, data: Buffer): Promise<void> {
  const { blobs } = tx;
  if (blob.chunks > 1 && !(await blobs.exists(blob.id, tx.now))) {
    throw new RpcError("ABORTED", `The write paused for over ${DRAFT_TTL / MINUTE} minutes. Start it again.`);
  }
  if (blob.name) {
    await blobs.unlink(blob.shelf, blob.name, tx.now);
    await tx.disks.incrementVersion(blob.shelf);
  }
  await blobs.save(blob);
  await blobs.addChunk(blob.id, blob.chunks - 1, data);
}

/** The associated data of a chunk's encryption, so that chunks cannot be swapped, reordered or cut off unnoticed. */
function chunkContext(name: string, id: string, number: number, last: boolean): string {
  return `${name} ${id} ${number} ${last}`;
}

function decryptLabel(cipher: AtRestCipher, name: string, label: string): string {
  return cipher.decrypt(Buffer.from(label, "base64"), name).toString();
}
