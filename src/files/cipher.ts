import { bytesToHex, hexToBytes } from "nostr-tools/utils";
import { JobError } from "../base/errors.js";
import type { Bytes } from "./bytes.js";

// A file is encrypted in segments with AES-256-GCM, so that it can be streamed and no byte is used before it is
// authenticated. A segment's nonce is its number in 11 bytes, then 1 for the last segment and 0 for the others. That
// makes reordered or missing segments fail. It is the STREAM construction, which the `age` format also uses.
const SEGMENT_BYTES = 256 * 1024;
const TAG_BYTES = 16;

/** Returns a random key in hex. A key must encrypt only one file. */
export function newFileKey(): string {
  return bytesToHex(crypto.getRandomValues(new Uint8Array(32)));
}

/** Returns how many bytes a file of this size has once it is encrypted. */
export function encryptedSize(size: number): number {
  return size + TAG_BYTES * Math.max(1, Math.ceil(size / SEGMENT_BYTES));
}

/** Encrypts the bytes. Without a key, they are returned as they are. */
export function encrypted(bytes: Bytes, key: string | undefined): Bytes {
  return key ? transformed("encrypt", segments(bytes, SEGMENT_BYTES), key) : bytes;
}

/** Decrypts the bytes, and throws a JobError if they were changed. Without a key, they are returned as they are. */
export function decrypted(bytes: Bytes, key: string | undefined): Bytes {
  return key ? transformed("decrypt", segments(bytes, SEGMENT_BYTES + TAG_BYTES), key) : bytes;
}

type Segments = AsyncIterable<{ data: Uint8Array; last: boolean }>;

async function* transformed(direction: "encrypt" | "decrypt", parts: Segments, hexKey: string): Bytes {
  const key = await crypto.subtle.importKey("raw", hexToBytes(hexKey).slice(), "AES-GCM", false, [direction]);
  let number = 0;
  for await (const { data, last } of parts) {
    const iv = new Uint8Array(12);
    new DataView(iv.buffer).setUint32(7, number++);
    iv[11] = Number(last);
    const input = data as Uint8Array<ArrayBuffer>;
    const result = await crypto.subtle[direction]({ name: "AES-GCM", iv }, key, input).catch((cause: unknown) => {
      throw new JobError("The file cannot be decrypted: its bytes are not those that were sent.", { cause });
    });
    yield new Uint8Array(result);
  }
}

/** Regroups the bytes. The segments share one buffer, so each is valid only until the next is requested. */
async function* segments(bytes: Bytes, size: number): Segments {
  let data = new Uint8Array();
  let filled = 0;
  for await (const piece of bytes) {
    for (let taken = 0; taken < piece.length; ) {
      if (filled === size) {
        yield { data, last: false };
        filled = 0;
      }
      const part = piece.subarray(taken, taken + size - filled);
      if (filled + part.length > data.length) {
        // A small file comes in one piece, and needs no room for a whole segment.
        const larger = new Uint8Array(filled === 0 ? part.length : size);
        larger.set(data.subarray(0, filled));
        data = larger;
      }
      data.set(part, filled);
      filled += part.length;
      taken += part.length;
    }
  }
  yield { data: data.subarray(0, filled), last: true };
}
