import { PassThrough, Writable } from "node:stream";
import { finished } from "node:stream/promises";

type Callback = (error?: Error | null) => void;

/**
 * A writable stream to a file on a `Disk`. It finishes only once the pool has stored the whole file. If it is
 * destroyed, nothing is stored.
 *
 * @example
 * ```ts
 * import type { Disk, FileWriter } from "openagents-node";
 *
 * declare const disk: Disk;
 * const writer: FileWriter = await disk.openWriteStream("/log.txt");
 * writer.write("First line\n");
 * await writer.close();
 * ```
 */
export class FileWriter extends Writable {
  readonly #chunks = new PassThrough();
  readonly #sent: Promise<void>;

  /** @internal */
  constructor(send: (chunks: AsyncIterable<Buffer>) => Promise<void>) {
    super();
    // An error event with no listener would crash the node. `close` and `pipeline` still report the error.
    for (const stream of [this, this.#chunks]) stream.on("error", () => {});
    this.#sent = send(this.#chunks);
    this.#sent.catch((error) => this.destroy(error));
  }

  /** Ends the file, and resolves once it is stored. */
  async close(): Promise<void> {
    await Promise.all([finished(this.end()), this.#sent]);
  }

  /** @internal */
  override _write(data: Buffer, _encoding: string, done: Callback): void {
    // Copy the data, since the caller may reuse its buffer after the callback. A write error is ignored here, because
    // `send` rejects with the real cause.
    this.#chunks.write(Buffer.from(data), (error) => error || done());
  }

  /** @internal */
  override _final(done: Callback): void {
    this.#chunks.end();
    this.#sent.then(() => done(), done);
  }

  /** @internal */
  override _destroy(error: Error | null, done: Callback): void {
    this.#chunks.destroy(error ?? undefined);
    done(error);
  }
}
