import {
  type JobContext,
  JobError,
  JobRunner,
  modelSettings,
  type OpenAgentsNode,
  RunnerConfig,
} from "openagents-node";
import { ModelQuota } from "../model/model-quota.js";
import { readTemplate } from "../read-template.js";
import { passagesOf } from "./passages.js";

const CONCURRENCY = 4;
/** The most passages that one job may have embedded, which bounds its cost to the operator. */
const MAX_EMBEDDED = 256;

const sockets = {
  in: {
    query: { title: "Query", description: "What to look for", type: "string", maxLength: 2000, required: true },
    texts: {
      title: "Texts",
      description: "The texts to look in",
      type: "array",
      items: { type: "string" },
      minItems: 1,
      required: true,
    },
    k: { title: "Passages", description: "How many to give", type: "integer", minimum: 1, maximum: 50, default: 3 },
    outputType: {
      title: "Output Type",
      type: "string",
      enum: ["application/json", "text/plain"],
      default: "application/json",
    },
  },
  out: {
    output: {
      title: "Output",
      description: "A JSON list of { text, source, score }, best first, where source is an index into the texts",
      type: "string",
    },
  },
} as const;

/**
 * The action `search`: finds the passages of the given texts that best answer a query. It ranks by BM25, or by
 * embeddings if MODEL_EMBEDDING_NAME is set. It does not search the web.
 *
 * @example
 * ```ts
 * import type { OpenAgentsNode } from "openagents-node";
 * import { SearchRunner } from "openagents-node/runners";
 *
 * declare const node: OpenAgentsNode;
 * node.registerRunner(new SearchRunner());
 * ```
 */
export class SearchRunner extends JobRunner<typeof sockets> {
  #embedder?: { model: string; quota: ModelQuota };

  constructor() {
    super(
      new RunnerConfig({
        meta: {
          id: "search",
          name: "Search",
          description: "Finds the passages of the given texts that best answer a query. It does not search the web",
          tags: ["tool"],
        },
        template: readTemplate("search"),
        sockets,
      }),
    );
    this.setRunInParallel(true, CONCURRENCY);
  }

  /** Reads the model settings, which decide between BM25 and embeddings. */
  override init(node: OpenAgentsNode): void {
    const settings = modelSettings(node.getEnvironment());
    if (!settings?.embeddingName) return;
    this.#embedder = { model: settings.embeddingName, quota: new ModelQuota(node, settings) };
  }

  /** With embeddings, declines a request that names no provider, unless MODEL_ANSWER_ANYONE is set. */
  override canRun(ctx: JobContext<typeof sockets>): boolean {
    return this.#embedder?.quota.admits(ctx.getJob()) ?? true;
  }

  /** Returns the best passages first: a JSON list of `{ text, source, score }`, or for `text/plain` their texts. */
  override async run(ctx: JobContext<typeof sockets>): Promise<string> {
    const { query, texts, k, outputType } = ctx.input;
    if (!query.trim()) throw new JobError('Input "query" is empty. Say what to look for.');
    if (ctx.getJobInputs().some(({ type }) => type === "url")) {
      throw new JobError("A url input is not fetched. Send it to document-retrieval, and give that job as the input.");
    }
    const passages = texts.flatMap((whole, source) => passagesOf(whole).map((text) => ({ text, source })));
    const scores = await this.#score(
      ctx,
      query,
      passages.map(({ text }) => text),
    );
    const best = passages
      .map((passage, index) => ({ ...passage, score: scores[index] ?? 0 }))
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score)
      .slice(0, k);
    return outputType === "text/plain" ? best.map(({ text }) => text).join("\n\n") : JSON.stringify(best);
  }

  async #score(ctx: JobContext<typeof sockets>, query: string, passages: string[]): Promise<number[]> {
    if (!this.#embedder) return (await import("./bm25.js")).scoreByWords(query, passages);
    if (passages.length > MAX_EMBEDDED) {
      throw new JobError(`The texts make ${passages.length} passages; this provider's limit is ${MAX_EMBEDDED}.`);
    }
    const { model, quota } = this.#embedder;
    quota.spend();
    return (await import("./embeddings.js")).scoreByMeaning(ctx, quota.settings, { model, query, passages });
  }
}
