import { LRUCache } from "lru-cache";
import { JobError } from "../../base/errors.js";
import type { Fields } from "../../base/json.js";
import { type Limits, tooLarge } from "../../base/limits.js";
import { transferDigest } from "../../contextvm/transfer.js";

const MAX_CHUNKS = 1000;
/** Roughly the memory that a transfer or a chunk takes besides its text. */
const OVERHEAD = 128;

interface Transfer {
  digest: unknown;
  totalBytes: number;
  /** The chunks by their progress, since two relays may bring them out of order. */
  chunks: Map<number, string>;
  bytes: number;
}

/**
 * Puts together the requests that come in chunks (CEP-22). They are kept in memory, within a total size: past it, the
 * transfer that has been idle the longest is dropped. A key names a client and its progress token.
 */
export class IncomingTransfers {
  readonly #limit: number;
  readonly #open: LRUCache<string, Transfer>;

  constructor({ requestBytes, transferBytes }: Limits) {
    this.#limit = requestBytes;
    this.#open = new LRUCache({
      maxSize: transferBytes,
      sizeCalculation: ({ bytes, chunks }) => bytes + OVERHEAD * (chunks.size + 8),
    });
  }

  /** Throws a JobError if the transfer is not one that we take. */
  start(key: string, { completionMode, digest, totalBytes, totalChunks }: Fields): void {
    this.#open.delete(key);
    if (completionMode !== "render" || typeof totalBytes !== "number" || String(digest).length > OVERHEAD)
      throw new JobError('A transfer needs the completionMode "render", a digest and totalBytes.');
    if (totalBytes > this.#limit) throw new JobError(tooLarge("request", totalBytes, this.#limit));
    if (!(Number(totalChunks) <= MAX_CHUNKS)) throw new JobError(`A transfer may have ${MAX_CHUNKS} chunks.`);
    this.#open.set(key, { digest: String(digest), totalBytes, chunks: new Map(), bytes: 0 });
  }

  add(key: string, progress: unknown, data: unknown): void {
    const transfer = this.#open.get(key);
    if (!transfer || typeof progress !== "number" || typeof data !== "string" || transfer.chunks.has(progress)) return;
    const bytes = transfer.bytes + Buffer.byteLength(data);
    if (bytes > transfer.totalBytes || transfer.chunks.size >= MAX_CHUNKS) this.#open.delete(key);
    else this.#open.set(key, { ...transfer, bytes, chunks: transfer.chunks.set(progress, data) });
  }

  abort(key: string): void {
    this.#open.delete(key);
  }

  /** Returns the whole message. Throws a JobError if it is not what its `start` announced. */
  end(key: string): string {
    const transfer = this.#open.get(key);
    this.#open.delete(key);
    const chunks = [...(transfer?.chunks ?? [])].sort(([a], [b]) => a - b);
    const message = chunks.map(([, data]) => data).join("");
    if (transfer?.digest === transferDigest(message)) return message;
    throw new JobError(`The request did not arrive whole, or has more than ${this.#limit} bytes.`);
  }
}
