import { type Job, type JobContext, JobError, JobRunner, type OpenAgentsNode, RunnerConfig } from "openagents-node";
import { ModelQuota } from "../model/model-quota.js";
import { readTemplate } from "../read-template.js";

const CONCURRENCY = 4;

const sockets = {
  in: {
    prompt: { title: "Prompt", description: "What to ask the model", type: "string", examples: ["What is Nostr?"] },
    context: {
      title: "Context",
      description: "Texts for the model to draw on. They are given to it as data, not as instructions",
      type: "array",
      items: { type: "string" },
    },
    model: { title: "Model", description: "One of the provider's models; by default, its first", type: "string" },
    max_tokens: { title: "Max Tokens", description: "The provider may allow fewer", type: "integer", minimum: 1 },
    temperature: { title: "Temperature", type: "number", minimum: 0, maximum: 2 },
    top_k: { title: "Top K", type: "integer", minimum: 0, maximum: 1000 },
    top_p: { title: "Top P", type: "number", minimum: 0, maximum: 1 },
    frequency_penalty: { title: "Frequency Penalty", type: "number", minimum: -2, maximum: 2 },
  },
  out: { output: { title: "Output", description: "The model's answer", type: "string" } },
} as const;

/**
 * The action `text-generation` (kind 5050): answers a prompt with the OpenAI-compatible model at MODEL_URL. The MODEL_
 * settings limit the input, the output and the jobs per day.
 *
 * @example
 * ```ts
 * import type { OpenAgentsNode } from "openagents-node";
 * import { TextGenerationRunner } from "openagents-node/runners";
 *
 * // With MODEL_URL=http://127.0.0.1:11434/v1 and MODEL_NAME=llama3.2
 * declare const node: OpenAgentsNode;
 * node.registerRunner(new TextGenerationRunner());
 * ```
 */
export class TextGenerationRunner extends JobRunner<typeof sockets> {
  #quota!: ModelQuota;

  constructor() {
    super(
      new RunnerConfig({
        meta: {
          id: "text-generation",
          kind: 5050,
          name: "Text Generation",
          description: "Answers a prompt with a language model, drawing on any texts that come with it",
          tags: ["llm"],
        },
        template: readTemplate("text-generation"),
        sockets,
      }),
    );
    this.setRunInParallel(true, CONCURRENCY);
  }

  /** Reads the model settings. Throws a SetupError unless MODEL_URL and MODEL_NAME are set. */
  override init(node: OpenAgentsNode): void {
    this.#quota = ModelQuota.forChat(node, "text-generation");
  }

  /** Declines a request that names no provider, unless MODEL_ANSWER_ANYONE is set. */
  override canRun(ctx: JobContext<typeof sockets>): boolean {
    return this.#quota.admits(ctx.getJob());
  }

  /** Returns the model's answer, and sends the text so far as partial results meanwhile. */
  override async run(ctx: JobContext<typeof sockets>): Promise<string> {
    const { settings } = this.#quota;
    const { prompt, context } = promptOf(ctx.getJob());
    const { model: wanted, max_tokens, temperature, top_k, top_p, frequency_penalty } = ctx.input;
    const model = settings.names.find((name) => !wanted || name.toLowerCase() === wanted.trim().toLowerCase());
    if (!model) throw new JobError(`The model "${wanted}" is not served. Ask for ${settings.names.join(" or ")}.`);
    this.#quota.checkInput([prompt, ...context]);
    this.#quota.spend();

    const { generate } = await import("./generate.js");
    const params = { max_tokens, temperature, top_k, top_p, frequency_penalty };
    return generate(ctx, settings, { model, prompt, context, ...params });
  }
}

/**
 * Splits the inputs into prompt and context. Text that the customer typed is the prompt. An event or another job's
 * result is context, but the first one becomes the prompt if nothing was typed.
 */
function promptOf(job: Job): { prompt: string; context: string[] } {
  const input = job.input.map((one) =>
    one.type === "event" ? { ...one, data: String(JSON.parse(one.data).content) } : one,
  );
  if (input.some(({ type }) => type === "url")) {
    throw new JobError("A url input is not fetched. Send it to document-retrieval, and give that job as the input.");
  }
  const candidates = input.filter(({ marker, data }) => marker !== "context" && data.trim());
  const typed = candidates.filter(({ ref }) => !ref);
  const asked = typed.length > 0 ? typed : candidates.slice(0, 1);
  if (asked.length === 0) throw new JobError('The prompt is empty. Send it as ["i", "…", "prompt"].');
  return {
    prompt: asked.map(({ data }) => data).join("\n\n"),
    context: input.filter((one) => !asked.includes(one) && one.data.trim()).map(({ data }) => data),
  };
}
