import { posix } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { type ByteSource, uploadMessages } from "../../../rpc/chunks.js";
import type { Connector } from "../../../rpc/connector.js";
import { RpcError } from "../../../rpc/rpc-error.js";
import { checkSuccess } from "./check-success.js";
import { FileWriter } from "./file-writer.js";

/** @internal */
export interface OpenedDisk {
  connector: Connector;
  url: string;
  diskId: string;
  /** False if the job is encrypted and the disk is not, since a write would then store the job's data in clear. */
  writable: boolean;
  signal: AbortSignal;
}

/**
 * A set of files stored on the pool. Any node of that pool that has the URL can read and change them. Get one from
 * `ctx.createStorage` or `ctx.openStorage`. A call that fails throws an `RpcError`.
 *
 * @example
 * ```ts
 * import type { Disk, JobContext } from "openagents-node";
 *
 * declare const ctx: JobContext;
 * const disk: Disk = await ctx.createStorage();
 * await disk.writeUTF8("/notes.txt", "Made on request");
 * const url = disk.getUrl();
 * ```
 */
export class Disk {
  readonly #disk: OpenedDisk;

  /** @internal */
  constructor(disk: OpenedDisk) {
    this.#disk = disk;
  }

  /** Returns the URL that opens this disk. Whoever has it has full access. */
  getUrl(): string {
    return this.#disk.url;
  }

  /** Returns the sorted paths of the files in a folder and its subfolders. */
  async list(path = "/"): Promise<string[]> {
    const { connector, diskId, signal } = this.#disk;
    return (await connector.diskListFiles({ diskId, path }, { signal })).files;
  }

  /** Deletes a file. It is not an error if there is none. */
  async delete(path: string): Promise<void> {
    const { connector, diskId, signal } = this.#disk;
    checkSuccess(await connector.diskDeleteFile({ diskId, path }, { signal }), "delete the file");
  }

  /** Reads a whole file. If there is none, the error has the code `NOT_FOUND`. */
  readBytes(path: string): Promise<Buffer> {
    return buffer(this.#read(path));
  }

  /** Reads a whole file as text, without any leading byte order mark. */
  async readUTF8(path: string): Promise<string> {
    return new TextDecoder().decode(await this.readBytes(path));
  }

  /** Creates or replaces a file. */
  writeBytes(path: string, data: Uint8Array): Promise<void> {
    if (data instanceof Uint8Array) return this.#write(path, [data]);
    return Promise.reject(new TypeError("writeBytes takes a Buffer or a Uint8Array. For a text, use writeUTF8."));
  }

  /** Creates or replaces a text file. */
  writeUTF8(path: string, text: string): Promise<void> {
    return this.#write(path, [Buffer.from(text)]);
  }

  /** Opens a file for reading as a stream. */
  async openReadStream(path: string): Promise<Readable> {
    return Readable.from(this.#read(path), { objectMode: false });
  }

  /** Opens a file for writing as a stream. The file appears only once the stream has finished. */
  async openWriteStream(path: string): Promise<FileWriter> {
    return new FileWriter((parts) => this.#write(path, parts));
  }

  /** Releases the disk. This is optional on our own pool, which holds nothing for an open disk. */
  async close(): Promise<void> {
    const { connector, diskId } = this.#disk;
    // The job's signal is not passed, because a cancelled job must still be able to close its disks.
    await connector.closeDisk({ diskId }, {});
  }

  async *#read(path: string): AsyncGenerator<Buffer> {
    const { connector, url, diskId, signal } = this.#disk;
    // The message leaves out the path: it may come from an encrypted job, and the error will be logged.
    const missing = (): RpcError => new RpcError("NOT_FOUND", "The disk has no file at that path.");
    // OpenAgents' pool, whose disks are hyperdrives, never answers a read of a file that is missing.
    if (url.startsWith("hyperdrive") && !(await this.#lists(path))) throw missing();
    for await (const { data, exists } of connector.diskReadFile({ diskId, path }, { signal })) {
      if (!exists) throw missing();
      yield data;
    }
  }

  async #lists(path: string): Promise<boolean> {
    const wanted = posix.resolve("/", path);
    return (await this.list(posix.dirname(wanted))).some((file) => posix.resolve("/", file) === wanted);
  }

  async #write(path: string, parts: ByteSource): Promise<void> {
    const { connector, diskId, writable, signal } = this.#disk;
    if (!writable) {
      throw new RpcError(
        "FAILED_PRECONDITION",
        "This job is encrypted and the disk is not, so the job may only read it. Write to a disk from createStorage.",
      );
    }
    checkSuccess(await connector.diskWriteFile(uploadMessages({ diskId, path }, parts), { signal }), "write the file");
  }
}
