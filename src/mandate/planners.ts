import { type LanguageModel, streamText } from "ai";
import { z } from "zod";
import { MINUTE } from "../base/clock.js";
import { messageOf, SetupError } from "../base/errors.js";
import { parseFields } from "../base/json.js";
import { sanitizeForPrompt, UNTRUSTED_CONTENT_INSTRUCTION, wrapUntrusted } from "../base/prompt-fence.js";
import { chatModel } from "../model/chat-model.js";
import * as field from "../nostr/fields.js";
import type { MarketData } from "./data-client.js";
import { MandateError } from "./errors.js";
import { describeSeller, type Purchase } from "./purchase.js";

const MAX_TOKENS = 1024;
const MAX_QUOTED = 4000;
const MODEL_TIMEOUT = 2 * MINUTE;
const GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/openai";

const PLAN = z.object({ amountIn: z.int().min(0), minOut: z.int().min(0), reasoning: z.string() });

/** What a planner proposes to pay for a mandate's job. */
export interface ActionPlan {
  /** The most to pay for the job, in millisats. */
  amountIn: number;
  /** The fewest bytes of result that are worth that price. */
  minOut: number;
  /** Why, for the log. */
  reasoning: string;
}

/**
 * The options that a run passes to its planner.
 *
 * @example
 * ```ts
 * import { type Planner, type Purchase } from "openagents-node/agent";
 *
 * declare const planner: Planner;
 * declare const job: Purchase;
 * await planner.plan(job, 5000, { reports: [] }, { onDelta: console.log });
 * ```
 */
export interface PlanOptions {
  /** Receives a model's output as it is streamed. */
  onDelta?(text: string): void;
  /** Aborts the planning. */
  signal?: AbortSignal;
}

/**
 * Decides how much to offer for a job. A planner only proposes: the policy enforces the cap.
 *
 * @example
 * ```ts
 * import { AgentRunner, type Planner } from "openagents-node/agent";
 *
 * const half: Planner = {
 *   plan: async (_job, cap) => ({ amountIn: Math.floor(cap / 2), minOut: 1, reasoning: "Keep half." }),
 * };
 * const runner = new AgentRunner({}, { planner: () => half });
 * ```
 */
export interface Planner {
  /** Returns a plan. `cap` is what is left of the mandate's cap after buying data, in millisats. */
  plan(spec: Purchase, cap: number, market: MarketData, options?: PlanOptions): Promise<ActionPlan>;
}

/**
 * A planner that needs no model. It allows the announced price or, with none, all that is left of the cap. It expects
 * the bytes which that buys at the market's price, less slippage.
 *
 * @example
 * ```ts
 * import { AgentRunner, DeterministicPlanner } from "openagents-node/agent";
 *
 * const runner = new AgentRunner({}, { planner: () => new DeterministicPlanner({ slippageBps: 50 }) });
 * ```
 */
export class DeterministicPlanner implements Planner {
  readonly #slippageBps: number;

  /** `slippageBps` is in hundredths of a percent. The default is 100. */
  constructor({ slippageBps = 100 }: { slippageBps?: number } = {}) {
    if (!(slippageBps >= 0 && slippageBps <= 10_000)) {
      throw new SetupError(`slippageBps must be from 0 to 10000, not ${slippageBps}.`);
    }
    this.#slippageBps = slippageBps;
  }

  /** With no price in the market data, any result will do. */
  async plan(spec: Purchase, cap: number, { price }: MarketData): Promise<ActionPlan> {
    const amountIn = Math.min(cap, spec.price ?? cap);
    if (!price) return { amountIn, minOut: 1, reasoning: "No market price is known, so any result will do." };
    const minOut = Math.floor((amountIn * (10_000 - this.#slippageBps)) / (price * 10_000));
    return { amountIn, minOut, reasoning: `The market asks ${price} msats a byte.` };
  }
}

/**
 * A planner that asks a language model. The prompt states the cap, and fences sellers' text as untrusted.
 *
 * @example
 * ```ts
 * import { AgentRunner, ModelPlanner } from "openagents-node/agent";
 *
 * declare const model: ConstructorParameters<typeof ModelPlanner>[0];
 * const runner = new AgentRunner({}, { planner: () => new ModelPlanner(model) });
 * ```
 */
export class ModelPlanner implements Planner {
  readonly #model: LanguageModel;

  constructor(model: LanguageModel) {
    this.#model = model;
  }

  /** Asks the model. Throws a MandateError if it fails, or if its answer is not a plan. */
  async plan(spec: Purchase, cap: number, { reports }: MarketData, options: PlanOptions = {}): Promise<ActionPlan> {
    const quote = (text: string, label: string): string => wrapUntrusted(sanitizeForPrompt(text, MAX_QUOTED), label);
    const { fullStream } = streamText({
      model: this.#model,
      system: [
        "You plan the purchase of one job. Answer with one JSON object and nothing else:",
        '{"reasoning": why, in a sentence, "amountIn": the most to pay, in whole millisats, "minOut": the fewest bytes of result that are worth it}',
        `HARD CAP: amountIn must not be more than ${cap}.`,
        UNTRUSTED_CONTENT_INSTRUCTION,
      ].join("\n"),
      prompt: [quote(describeSeller(spec), "the job"), ...reports.map(({ seller, text }) => quote(text, seller))].join(
        "\n",
      ),
      maxOutputTokens: MAX_TOKENS,
      timeout: MODEL_TIMEOUT,
      abortSignal: options.signal,
      // Errors also arrive in the stream, where they are handled. The default handler would print them.
      onError() {},
    });
    let answer = "";
    for await (const part of fullStream) {
      if (part.type === "error") throw new MandateError(`The model failed: ${messageOf(part.error)}`);
      if (part.type === "text-delta" || part.type === "reasoning-delta") options.onDelta?.(part.text);
      if (part.type === "text-delta") answer += part.text;
    }
    options.signal?.throwIfAborted();
    // Models often wrap JSON in a code block.
    const { data, error } = PLAN.safeParse(parseFields(answer.slice(answer.indexOf("{"), answer.lastIndexOf("}") + 1)));
    if (error) throw new MandateError(`The model's answer is not a plan. ${field.describeIssues(error)}`);
    return data;
  }
}

/**
 * A `ModelPlanner` that uses Gemini, through Google's OpenAI-compatible endpoint.
 *
 * @example
 * ```ts
 * import { AgentRunner, GeminiPlanner } from "openagents-node/agent";
 *
 * const runner = new AgentRunner({}, { planner: () => new GeminiPlanner({ apiKey: "…" }) });
 * ```
 */
export class GeminiPlanner extends ModelPlanner {
  constructor(options: { apiKey: string; model?: string; baseURL?: string }) {
    const { apiKey, model = "gemini-3.1-flash-lite", baseURL = GEMINI_URL } = options;
    super(chatModel({ url: baseURL, apiKey }, model));
  }
}
