import { cosineSimilarity } from "ai";
import type { JobContext, ModelSettings } from "openagents-node";
import { embedTexts } from "openagents-node/model";
import { toModelError } from "../model/model-error.js";

/** Returns the cosine similarity of each passage's embedding to the query's. */
export async function scoreByMeaning(
  ctx: Pick<JobContext, "signal" | "getLogger" | "getJob">,
  settings: ModelSettings,
  { model, query, passages }: { model: string; query: string; passages: readonly string[] },
): Promise<number[]> {
  try {
    const [asked = [], ...others] = await embedTexts(settings, model, [query, ...passages], ctx.signal);
    return others.map((embedding) => cosineSimilarity(asked, embedding));
  } catch (error) {
    throw toModelError(ctx, error);
  }
}
