/** Files and cache values travel, and are stored, in pieces of this size. A commit with one in it is still quick. */
export const CHUNK_BYTES = 256 * 1024;

export type ByteSource = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export interface Chunk {
  data: Buffer;
  last: boolean;
}

/** Cuts and joins parts of any size into full chunks and a last one. No bytes at all make one empty chunk. */
export async function* toChunks(parts: ByteSource): AsyncGenerator<Chunk> {
  // Parts are copied at once, since their owner may fill them again as soon as it is asked for the next.
  let data = Buffer.alloc(0);
  let filled = 0;
  for await (const part of parts) {
    for (let taken = 0; taken < part.length; ) {
      if (filled === CHUNK_BYTES) {
        yield { data, last: false };
        filled = 0;
        data = Buffer.alloc(0);
      }
      const piece = part.subarray(taken, taken + CHUNK_BYTES - filled);
      const needed = filled + piece.length;
      if (needed > data.length) data = Buffer.concat([data], filled === 0 ? needed : CHUNK_BYTES);
      data.set(piece, filled);
      filled = needed;
      taken += piece.length;
    }
  }
  yield { data: data.subarray(0, filled), last: true };
}

/** The messages that send the parts: one with these fields for each chunk. */
export async function* uploadMessages<Fields>(
  fields: Fields,
  parts: ByteSource,
): AsyncGenerator<Fields & { data: Buffer }> {
  for await (const { data } of toChunks(parts)) yield { ...fields, data };
}

/** The whole of a file or cache value, or nothing if the pool says that there is none. */
export async function joinChunks(
  messages: AsyncIterable<{ data: Buffer; exists: boolean }>,
): Promise<Buffer | undefined> {
  const parts: Buffer[] = [];
  for await (const { data, exists } of messages) {
    if (!exists) return undefined;
    parts.push(data);
  }
  return Buffer.concat(parts);
}
