import { type JobContext, JobError, JobRunner, RunnerConfig } from "openagents-node";
import { readTemplate } from "./read-template.js";
import { topKeywords } from "./top-keywords.js";

const sockets = {
  in: {
    k: {
      title: "Keywords",
      description: "How many keywords to give for each query; 0 gives them all",
      type: "integer",
      minimum: 0,
      default: 0,
      examples: [3],
    },
    queries: {
      title: "Queries",
      description: "The texts to find keywords in, in any script",
      type: "array",
      items: { type: "string" },
    },
    outputType: {
      title: "Output Type",
      description: "application/json or text/plain",
      type: "string",
      default: "application/json",
    },
  },
  out: {
    output: {
      title: "Output",
      description: "A JSON list of { query, keywords }, or as plain text a line of keywords for each query",
      type: "string",
    },
  },
} as const;

/**
 * The action `my-new-action`, which the example node serves: finds the most frequent keywords of each query, in any
 * script. It needs no model and no network.
 *
 * @example
 * ```ts
 * import { KeywordsRunner } from "openagents-node/runners";
 * import { runRunner } from "openagents-node/testing";
 *
 * console.log(await runRunner(new KeywordsRunner(), { queries: ["Relays pass events to relays"], k: 1 }));
 * ```
 */
export class KeywordsRunner extends JobRunner<typeof sockets> {
  constructor() {
    super(
      new RunnerConfig({
        meta: { kind: 5003, name: "Keywords", description: "Finds the top keywords of each query", tags: ["tool"] },
        filter: { filterByKind: "5003", filterByRunOn: "my-new-action" },
        template: readTemplate("my-new-action"),
        sockets,
      }),
    );
  }

  /** Returns a JSON list of `{ query, keywords }`, or for `text/plain` one line of keywords for each query. */
  override async run(ctx: JobContext<typeof sockets>): Promise<string> {
    const { k, queries, outputType } = ctx.input;
    if (outputType !== "application/json" && outputType !== "text/plain") {
      throw new JobError(`The output "${outputType}" is not served. Ask for application/json or text/plain.`);
    }
    if (!queries?.length) throw new JobError('Input "queries" is empty. Send at least one text.');

    const found = queries.map((query) => ({ query, keywords: topKeywords(query, k || Number.POSITIVE_INFINITY) }));
    if (outputType === "application/json") return JSON.stringify(found);
    return found.map(({ keywords }) => keywords.join(", ")).join("\n");
  }
}
