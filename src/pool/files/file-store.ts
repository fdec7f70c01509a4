import { noCipher } from "../../base/at-rest-cipher.js";
import { type Clock, HOUR } from "../../base/clock.js";
import { type Limits, TIMING } from "../../base/limits.js";
import { type Bytes, type Digest, limited, verified } from "../../files/bytes.js";
import { RpcError } from "../../rpc/rpc-error.js";
import type { Store } from "../../store/store.js";
import type { BlobContent, BlobStore, Bucket } from "../storage/blob-store.js";

/** How long an upload is kept if no request names it. */
const UPLOAD_TTL = HOUR;
/** The longest that a job can wait to run. */
const WAITING_TTL = TIMING.requestTtl + TIMING.paidJobTtl;
/** A job may finish up to a day after it stores or reads a file, and is then kept for `retention`. */
const JOB_FILE_TTL = TIMING.paidJobTtl + TIMING.retention;
/** The owner of results, and of the uploads that a run has read. */
const JOBS = "job files";
/** Followed by a customer's key, the owner of that customer's other uploads. */
const UPLOADER = "upload ";

export interface FileStoreDeps {
  store: Store;
  blobs: BlobStore;
  limits: Limits;
  clock: Clock;
}

export interface IncomingFile extends Digest {
  type: string;
  bytes: Bytes;
  signal: AbortSignal;
}

/**
 * The files in the pool's own database, by hash. Results and uploads are kept apart, because only results are public.
 * Every file has an expiry from its first chunk on, so a crash leaves nothing behind for good.
 */
export class FileStore {
  readonly #deps: FileStoreDeps;
  readonly #results: Bucket;
  readonly #uploads: Bucket;
  /** The declared size of the uploads that this process is receiving. */
  #arriving = 0;

  constructor(deps: FileStoreDeps) {
    const bytes = deps.limits.jobFileBytes;
    const full = `The provider keeps ${bytes} bytes of its jobs' files, and they are used up.`;
    this.#deps = deps;
    this.#results = { id: "results", owner: JOBS, cipher: noCipher, quota: { bytes, full } };
    this.#uploads = { ...this.#results, id: "uploads" };
  }

  findResult(sha256: string): Promise<BlobContent | undefined> {
    return this.#deps.blobs.find(this.#results, sha256);
  }

  /** Finds an upload or a result. Only a job that names the hash may be given it. */
  async findAny(sha256: string): Promise<BlobContent | undefined> {
    return (await this.#deps.blobs.find(this.#uploads, sha256)) ?? this.findResult(sha256);
  }

  putResult(file: IncomingFile): Promise<void> {
    return this.#put(this.#results, file, JOB_FILE_TTL);
  }

  /** Throws an `RpcError` if the customer, or all customers together, have no room for so many more bytes. */
  async checkRoom(customer: string, size: number): Promise<void> {
    await this.#checkRoom(customer, size, this.#arriving);
  }

  async putUpload(customer: string, file: IncomingFile): Promise<void> {
    const others = this.#arriving;
    this.#arriving += file.size;
    try {
      await this.#checkRoom(customer, file.size, others);
      // Replacing an upload that a job waits for would shorten its life.
      const earlier = await this.#deps.blobs.find(this.#uploads, file.sha256);
      const ttl = Math.max(UPLOAD_TTL, (earlier?.expiresAt ?? 0) - this.#deps.clock.now());
      await this.#put({ ...this.#uploads, owner: UPLOADER + customer, quota: this.#uploaderQuota }, file, ttl);
    } finally {
      this.#arriving -= file.size;
    }
  }

  /** Keeps an upload for as long as a job can wait to run. */
  keepForRequest(sha256: string): Promise<void> {
    return this.#deps.blobs.keep(this.#uploads, sha256, this.#deps.clock.now() + WAITING_TTL);
  }

  /** Keeps an upload as long as the job that is running with it. It then no longer counts against its customer. */
  keepForJob(sha256: string): Promise<void> {
    return this.#deps.blobs.keep(this.#uploads, sha256, this.#deps.clock.now() + JOB_FILE_TTL, true);
  }

  get #uploaderQuota(): NonNullable<Bucket["quota"]> {
    const bytes = this.#deps.limits.uploadBytesPerCustomer;
    return { bytes, full: `One key may have ${bytes} bytes of uploads waiting. Try again later.` };
  }

  async #checkRoom(customer: string, size: number, arriving: number): Promise<void> {
    const { store, limits, clock } = this.#deps;
    // Summing the live uploads reads every one, so it is done only if the owners' totals leave no room.
    const usesOver = (prefix: string, room: number): Promise<boolean> =>
      store.read(
        async ({ storageUsage, blobs }) =>
          (await storageUsage.total(prefix)) > room && (await blobs.liveBytes(prefix, clock.now())) > room,
      );
    const { bytes, full } = this.#uploaderQuota;
    if (await usesOver(UPLOADER + customer, bytes - size)) throw new RpcError("RESOURCE_EXHAUSTED", full);
    if (await usesOver(UPLOADER, limits.uploadBytes - arriving - size)) {
      throw new RpcError("RESOURCE_EXHAUSTED", "The provider has no room for more uploads. Try again later.");
    }
  }

  #put(bucket: Bucket, { sha256, size, type, bytes, signal }: IncomingFile, ttl: number): Promise<void> {
    const { blobs, clock } = this.#deps;
    // The hash is checked before the last chunk is stored, so wrong bytes never become visible.
    const source = verified(limited(bytes, size), sha256);
    return blobs.put(bucket, { key: sha256, label: type, expiresAt: clock.now() + ttl, source, signal });
  }
}
