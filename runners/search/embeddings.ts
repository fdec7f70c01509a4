import { cosineSimilarity, embedMany } from "ai";
import type { JobContext, ModelSettings } from "openagents-node";
import { modelEndpoint, toModelError } from "../model/endpoint.js";

/** Returns the cosine similarity of each passage's embedding to the query's. */
export async function scoreByMeaning(
  ctx: Pick<JobContext, "signal" | "getLogger" | "getJob">,
  settings: ModelSettings,
  { model, query, passages }: { model: string; query: string; passages: readonly string[] },
): Promise<number[]> {
  try {
    const { embeddings } = await embedMany({
      model: modelEndpoint(settings).embeddingModel(model),
      values: [query, ...passages],
      abortSignal: ctx.signal,
    });
    const [asked = [], ...others] = embeddings;
    return others.map((embedding) => cosineSimilarity(asked, embedding));
  } catch (error) {
    throw toModelError(ctx, error);
  }
}
