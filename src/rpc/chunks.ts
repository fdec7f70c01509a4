/** Files and cache values are sent and stored in chunks of this size, which is small enough to keep a commit quick. */
export const CHUNK_BYTES = 256 * 1024;

/** Bytes in pieces of any size. */
export type ByteSource = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export interface Chunk {
  data: Buffer;
  last: boolean;
}

/**
 * Regroups the bytes into chunks of `CHUNK_BYTES`, of which the last may be shorter. An empty source yields one empty
 * chunk.
 */
export async function* toChunks(source: ByteSource): AsyncGenerator<Chunk> {
  // Copy each piece at once: the source may reuse its buffer for the next one.
  let data = Buffer.alloc(0);
  let filled = 0;
  for await (const part of source) {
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

/** Yields the messages of an upload: one for each chunk, each with the given fields. */
export async function* uploadMessages<Fields>(
  fields: Fields,
  source: ByteSource,
): AsyncGenerator<Fields & { data: Buffer }> {
  for await (const { data } of toChunks(source)) yield { ...fields, data };
}

/** An upload that is known to have one message, and so can travel in a batch of calls. */
export class SingleMessage<Message> implements AsyncIterable<Message> {
  readonly message: Message;

  constructor(message: Message) {
    this.message = message;
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Message> {
    yield this.message;
  }
}

/** Joins a download's messages into one buffer. Returns `undefined` if the file or cache entry does not exist. */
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
