/** Reads a response's body. Stops reading and returns `undefined` as soon as it is longer than `maxBytes`. */
export async function readBodyUpTo({ body }: Pick<Response, "body">, maxBytes: number): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    if (bytes > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
