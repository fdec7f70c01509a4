import { type Bytes, sliced, streamOf } from "./bytes.js";
import { type FileLink, formatLink } from "./link.js";

/**
 * A file that is fetched only when it is read. It has the methods of the standard `File`. Reading it fails if the bytes
 * do not match their hash, or pass the size limit.
 *
 * @example
 * ```ts
 * import { writeFile } from "node:fs/promises";
 * import { type Job } from "openagents-node/client";
 *
 * declare const job: Job;
 * const { file } = await job.result();
 * if (file) await writeFile("speech.wav", file.stream());
 * ```
 */
export class RemoteFile {
  readonly #link: FileLink;
  readonly #read: () => Bytes;

  /** @internal */
  constructor(link: FileLink, read: () => Bytes) {
    this.#link = link;
    this.#read = read;
  }

  /** The name that its sender gave it, or an empty string. Do not use it as a path. */
  get name(): string {
    return this.#link.name ?? "";
  }

  /** Its MIME type, according to its sender. For a plain URL it is empty until the file has been read. */
  get type(): string {
    return this.#link.type ?? "";
  }

  /** Its size in bytes. For a plain URL it is undefined until the file has been read. */
  get size(): number | undefined {
    return this.#link.size;
  }

  /** Streams the content, without holding it in memory. */
  stream(): ReadableStream<Uint8Array> {
    return streamOf(this.#read());
  }

  /** Reads the content into memory. */
  arrayBuffer(): Promise<ArrayBuffer> {
    return new Response(this.stream()).arrayBuffer();
  }

  /** Reads the content into memory. */
  async bytes(): Promise<Uint8Array> {
    return new Uint8Array(await this.arrayBuffer());
  }

  /** Reads the content as UTF-8. */
  text(): Promise<string> {
    return new Response(this.stream()).text();
  }

  /** Reads the content into a standard `File`, such as `FormData` needs. */
  async blob(): Promise<File> {
    return new File([new Uint8Array(await this.arrayBuffer())], this.name || "file", { type: this.type });
  }

  /** Returns a part of the file. A negative position counts from the end, and needs `size` to be known. */
  slice(start = 0, end = Number.POSITIVE_INFINITY, type = ""): RemoteFile {
    const { size = Number.POSITIVE_INFINITY } = this;
    if (this.size === undefined && (start < 0 || end < 0)) throw new RangeError("The file's size is not known yet.");
    const position = (at: number): number => (at < 0 ? Math.max(0, size + at) : Math.min(at, size));
    const [from, to] = [position(start), position(end)];
    const link = { url: "", type, size: this.size && Math.max(0, to - from) };
    return new RemoteFile(link, () => sliced(this.#read(), from, to));
  }

  /** Returns the file's link, with its key if it is encrypted. That is what a file socket takes. */
  toJSON(): string {
    return formatLink(this.#link);
  }
}

/**
 * The value of a file socket in `ctx.input`.
 *
 * @example
 * ```ts
 * import { defineRunner } from "openagents-node";
 *
 * export const lines = defineRunner({
 *   name: "lines",
 *   sockets: { in: { log: { type: "file", accept: ["text/*"], maxBytes: 1_000_000, required: true } } },
 *   run: async ({ input }) => (await input.log.text()).split("\n").length,
 * });
 * ```
 */
export interface InputFile extends RemoteFile {
  /**
   * Returns the path of a temporary copy, which is removed after the run. An encrypted job's copy is in clear, and so
   * is kept in memory if the system has such storage.
   */
  path(): Promise<string>;
}
