import { Readable } from "node:stream";
import { JobError } from "../../../base/errors.js";
import { isRecord } from "../../../base/json.js";
import { type Bytes, bytesOf } from "../../../files/bytes.js";
import { RemoteFile } from "../../../files/remote-file.js";

/** A file that `run` returned, or gave to a sub-job. */
export interface ResultFile {
  bytes: Bytes;
  type?: string | null;
  name?: string;
  size?: number;
  /** Releases the source, in case it was not read to its end. */
  close?(): void;
}

/** Returns the text or the file that a runner's return value stands for. Throws a JobError if it is neither. */
export function toResult(value: unknown): string | ResultFile {
  if (typeof value === "string") return value;
  if (value === undefined) return "";
  // `{ audio: file }` names the one output socket, and means the same as the file alone.
  const fields = isRecord(value) && value.constructor === Object ? Object.values(value) : [];
  return toFile(value) ?? (fields.length === 1 ? toFile(fields[0]) : undefined) ?? toJson(value);
}

export function fileOf(file: Blob | RemoteFile): ResultFile {
  const { type, size } = file;
  return { bytes: bytesOf(file.stream()), type, size, name: "name" in file ? String(file.name) : undefined };
}

function toFile(value: unknown): ResultFile | undefined {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return undefined;
  if (value instanceof Blob || value instanceof RemoteFile) return fileOf(value);
  // Recognised by its tag, since libraries such as undici have a Response class of their own.
  if (tagOf(value) === "Response") {
    const { ok, status, body, headers } = value as Response;
    if (!ok) throw new JobError(`The job failed: its result was an HTTP response with the status ${status}.`);
    return {
      bytes: bytesOf(body),
      type: headers.get("content-type"),
      close: () => void body?.cancel().catch(() => {}),
    };
  }
  if (isBinary(value)) return { bytes: pieces([value]), size: value.byteLength };
  if (value instanceof Readable) {
    // An error before the first read, as for a missing file, would otherwise end the process. Reading throws it again.
    value.on("error", () => {});
    return { bytes: pieces(value), close: () => void value.destroy() };
  }
  return Symbol.asyncIterator in value ? { bytes: pieces(value as AsyncIterable<unknown>) } : undefined;
}

async function* pieces(source: AsyncIterable<unknown> | unknown[]): Bytes {
  for await (const piece of source) {
    if (typeof piece === "string") yield Buffer.from(piece);
    else if (ArrayBuffer.isView(piece)) yield new Uint8Array(piece.buffer, piece.byteOffset, piece.byteLength);
    else if (piece instanceof ArrayBuffer) yield new Uint8Array(piece);
    else throw undeliverable("a stream of objects");
  }
}

/** Like `JSON.stringify`, but throws where that would lose a value, as it turns a Map into `{}` and NaN into `null`. */
function toJson(result: unknown): string {
  if (typeof result === "function" || typeof result === "symbol") throw undeliverable(`a ${typeof result}`);
  return JSON.stringify(result, function (this: Record<string, unknown>, key, value: unknown) {
    if (typeof value === "bigint") throw undeliverable("a BigInt");
    if (typeof value === "number" && !Number.isFinite(value)) throw undeliverable(String(value));
    // `value` is what `toJSON` made of it, which a Buffer and a RemoteFile have.
    const original = this[key];
    if (typeof original !== "object" || original === null) return value;
    if (isBinary(original) || original instanceof RemoteFile) throw undeliverable("a file inside an object or a list");
    if (value === original && !isData(original)) throw undeliverable(`an instance of ${original.constructor?.name}`);
    return value;
  });
}

/** Returns whether an object's own fields are its content. */
function isData(value: object): boolean {
  if (Array.isArray(value)) return true;
  if (tagOf(value) !== "Object" || Symbol.asyncIterator in value) return false;
  return Object.keys(value).length > 0 || (value.constructor?.name ?? "Object") === "Object";
}

function isBinary(value: object): value is ArrayBufferView | ArrayBuffer {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
}

function tagOf(value: object): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

function undeliverable(what: string): JobError {
  return new JobError(`The runner's result cannot be delivered: it has ${what}. It must be a text, JSON or one file.`);
}
