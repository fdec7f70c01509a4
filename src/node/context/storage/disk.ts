import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { type ByteSource, uploadMessages } from "../../../rpc/chunks.js";
import type { Connector } from "../../../rpc/connector.js";
import { RpcError } from "../../../rpc/rpc-error.js";
import { checkSuccess } from "./check-success.js";
import { FileWriter } from "./file-writer.js";

export interface OpenedDisk {
  connector: Connector;
  url: string;
  diskId: string;
  /** False where an encrypted job has opened a disk that is not encrypted. */
  writable: boolean;
  signal: AbortSignal;
}

/** Files on the pool, which anyone on that pool who has the URL can read and change. */
export class Disk {
  readonly #disk: OpenedDisk;

  constructor(disk: OpenedDisk) {
    this.#disk = disk;
  }

  getUrl(): string {
    return this.#disk.url;
  }

  /** The paths of the files in a folder and in all below it. */
  async list(path = "/"): Promise<string[]> {
    const { connector, diskId, signal } = this.#disk;
    return (await connector.diskListFiles({ diskId, path }, { signal })).files;
  }

  /** A file that is not there is no error. */
  async delete(path: string): Promise<void> {
    const { connector, diskId, signal } = this.#disk;
    checkSuccess(await connector.diskDeleteFile({ diskId, path }, { signal }), "delete the file");
  }

  readBytes(path: string): Promise<Buffer> {
    return buffer(this.#read(path));
  }

  /** A byte order mark at the start is dropped. */
  async readUTF8(path: string): Promise<string> {
    return new TextDecoder().decode(await this.readBytes(path));
  }

  writeBytes(path: string, data: Uint8Array): Promise<void> {
    if (data instanceof Uint8Array) return this.#write(path, [data]);
    return Promise.reject(new TypeError("writeBytes takes a Buffer or a Uint8Array. For a text, use writeUTF8."));
  }

  writeUTF8(path: string, text: string): Promise<void> {
    return this.#write(path, [Buffer.from(text)]);
  }

  async openReadStream(path: string): Promise<Readable> {
    return Readable.from(this.#read(path), { objectMode: false });
  }

  async openWriteStream(path: string): Promise<FileWriter> {
    return new FileWriter((parts) => this.#write(path, parts));
  }

  async close(): Promise<void> {
    const { connector, diskId } = this.#disk;
    // No signal: this is what a cancelled job calls on its way out.
    await connector.closeDisk({ diskId }, {});
  }

  async *#read(path: string): AsyncGenerator<Buffer> {
    const { connector, diskId, signal } = this.#disk;
    for await (const { data, exists } of connector.diskReadFile({ diskId, path }, { signal })) {
      // The path may be an encrypted job's, and the error will be logged.
      if (!exists) throw new RpcError("NOT_FOUND", "The disk has no file at that path.");
      yield data;
    }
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
