import { PassThrough, Writable } from "node:stream";
import { finished } from "node:stream/promises";

type Callback = (error?: Error | null) => void;

/** A file on its way to a disk. It finishes only once the pool has all of it, and if destroyed leaves nothing. */
export class FileWriter extends Writable {
  readonly #parts = new PassThrough();
  readonly #sent: Promise<void>;

  constructor(send: (parts: AsyncIterable<Buffer>) => Promise<void>) {
    super();
    // A failure that nobody is listening for yet must not end the node. `close` and `pipeline` still report it.
    for (const stream of [this, this.#parts]) stream.on("error", () => {});
    this.#sent = send(this.#parts);
    this.#sent.catch((error) => this.destroy(error));
  }

  /** Ends the file, and resolves once it is stored. */
  async close(): Promise<void> {
    await Promise.all([finished(this.end()), this.#sent]);
  }

  override _write(data: Buffer, _encoding: string, done: Callback): void {
    // The caller may fill its buffer again as soon as this calls back. If the parts fail, `send` gives the reason.
    this.#parts.write(Buffer.from(data), (error) => error || done());
  }

  override _final(done: Callback): void {
    this.#parts.end();
    this.#sent.then(() => done(), done);
  }

  override _destroy(error: Error | null, done: Callback): void {
    this.#parts.destroy(error ?? undefined);
    done(error);
  }
}
