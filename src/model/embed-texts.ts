import { APICallError, embedMany } from "ai";
import { inBatches } from "../base/batches.js";
import { type ModelEndpoint, providerAt } from "./endpoint.js";

/** Gemini takes 100 texts in one call, and no server is known to take fewer. */
const TEXTS_PER_CALL = 100;
/** llama.cpp takes 512 tokens in one text. A token has at least one byte, and a character at most four. */
const PIECE = /.{1,125}/gsu;

/**
 * Returns an embedding for each text, in calls of a size that servers take. If the server finds a text too long, the
 * texts of that call are embedded in short pieces, and each gets the mean of its pieces.
 *
 * @example
 * ```ts
 * import { embedTexts } from "openagents-node/model";
 *
 * const [cat, dog] = await embedTexts({ url: "http://127.0.0.1:11434/v1" }, "nomic-embed-text", ["cat", "dog"]);
 * ```
 */
export async function embedTexts(
  endpoint: ModelEndpoint,
  name: string,
  texts: readonly string[],
  abortSignal?: AbortSignal,
): Promise<number[][]> {
  const model = providerAt(endpoint).embeddingModel(name);
  const embed = async (values: string[]): Promise<number[][]> =>
    (await embedMany({ model, values, abortSignal })).embeddings;

  async function embedInPieces(values: string[]): Promise<number[][]> {
    const pieces = values.map((text) => text.match(PIECE) ?? [text]);
    const embeddings = await embedInBatches(pieces.flat(), embed);
    return pieces.map(({ length }) => meanOf(embeddings.splice(0, length)));
  }

  return embedInBatches(texts, (batch) =>
    embed(batch).catch((error: unknown) => {
      if (APICallError.isInstance(error) && error.statusCode === 413) return embedInPieces(batch);
      throw error;
    }),
  );
}

async function embedInBatches(
  texts: readonly string[],
  embed: (batch: string[]) => Promise<number[][]>,
): Promise<number[][]> {
  const embeddings: number[][] = [];
  for (const batch of inBatches(texts, TEXTS_PER_CALL)) embeddings.push(...(await embed(batch)));
  return embeddings;
}

function meanOf(vectors: number[][]): number[] {
  return (vectors[0] ?? []).map(
    (_, at) => vectors.reduce((sum, vector) => sum + (vector[at] ?? 0), 0) / vectors.length,
  );
}
