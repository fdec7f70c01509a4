import { bytesToHex } from "nostr-tools/utils";
import { JobError } from "../base/errors.js";
import { createSha256 } from "./sha256.js";

/** A file's content, piece by piece. */
export type Bytes = AsyncIterable<Uint8Array>;

/** The hash and the length of some bytes. */
export interface Digest {
  sha256: string;
  size: number;
}

/** Iterates over a web stream, which not every browser can do by itself. */
export async function* bytesOf(stream: ReadableStream<Uint8Array> | null): Bytes {
  const reader = stream?.getReader();
  if (!reader) return;
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** Returns a web stream that reads nothing ahead. */
export function streamOf(bytes: Bytes): ReadableStream<Uint8Array> {
  const iterator = bytes[Symbol.asyncIterator]();
  return new ReadableStream(
    {
      async pull(controller) {
        const next = await iterator.next();
        if (next.done) controller.close();
        else controller.enqueue(next.value);
      },
      cancel: async () => void (await iterator.return?.()),
    },
    { highWaterMark: 0 },
  );
}

/** Passes the bytes on, and calls `seen` with the total so far before each piece. */
export async function* counted(bytes: Bytes, seen: (total: number) => void): Bytes {
  let total = 0;
  for await (const piece of bytes) {
    total += piece.length;
    seen(total);
    yield piece;
  }
}

/** Passes the bytes on, and throws a JobError as soon as there are too many. */
export function limited(bytes: Bytes, maxBytes: number, what = "The file"): Bytes {
  return counted(bytes, (total) => checkSize(total, maxBytes, what));
}

export function checkSize(size: number | undefined, maxBytes: number, what = "The file"): void {
  if (size !== undefined && size > maxBytes)
    throw new JobError(`${what} is larger than the limit of ${maxBytes} bytes.`);
}

/** Passes the bytes on, and calls `done` with their digest before it ends. */
export async function* hashed(bytes: Bytes, done: (digest: Digest) => void): Bytes {
  const hash = createSha256();
  let size = 0;
  for await (const piece of bytes) {
    hash.update(piece);
    size += piece.length;
    yield piece;
  }
  done({ sha256: bytesToHex(hash.digest()), size });
}

/** Passes the bytes on, and throws a JobError in place of ending if they do not have this hash. */
export function verified(bytes: Bytes, expected: string | undefined): Bytes {
  if (!expected) return bytes;
  return hashed(bytes, ({ sha256 }) => {
    if (sha256 !== expected) throw new JobError("The file's bytes do not match its hash.");
  });
}

/** Reads all the bytes, passing each piece to `each`, and returns their digest. */
export async function digestOf(bytes: Bytes, each?: (piece: Uint8Array) => Promise<unknown>): Promise<Digest> {
  const digest = { sha256: "", size: 0 };
  for await (const piece of hashed(bytes, (found) => Object.assign(digest, found))) await each?.(piece);
  return digest;
}

/** Yields the bytes from `start` up to but not including `end`. */
export async function* sliced(bytes: Bytes, start: number, end: number): Bytes {
  let at = 0;
  for await (const piece of bytes) {
    const part = piece.subarray(Math.max(0, start - at), Math.max(0, end - at));
    at += piece.length;
    if (part.length > 0) yield part;
    if (at >= end) return;
  }
}

/** Decodes UTF-8. A byte order mark is kept, so that a text comes back exactly as it was sent. */
export async function textOf(bytes: Bytes): Promise<string> {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  let text = "";
  for await (const piece of bytes) text += decoder.decode(piece, { stream: true });
  return text + decoder.decode();
}
