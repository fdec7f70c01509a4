import { type LanguageModel, streamText } from "ai";
import { z } from "zod";
import { MINUTE } from "../base/clock.js";
import { messageOf, SetupError } from "../base/errors.js";
import { parseFields } from "../base/json.js";
import { sanitizeForPrompt, UNTRUSTED_CONTENT_INSTRUCTION, wrapUntrusted } from "../base/prompt-fence.js";
import { chatModel } from "../model/chat-model.js";
import * as field from "../nostr/fields.js";
import { floorOf, RATE_SCALE } from "./chain/rate.js";
import type { SwapAction } from "./chain/types.js";
import { MandateError } from "./errors.js";
import type { MarketData } from "./market.js";
import { describeSeller, type Purchase } from "./purchase.js";

const MAX_TOKENS = 1024;
const MAX_QUOTED = 4000;
const MODEL_TIMEOUT = 2 * MINUTE;
const GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/openai";

const PLAN = z.object({ amountIn: z.int().min(0), minOut: z.int().min(0), reasoning: z.string() });

/** Token amounts are too large for JSON's numbers, so a model may give them as digits in a text. */
const UNITS = z.union([z.int().min(0), z.string().regex(/^\d{1,77}$/)]).transform((value) => BigInt(value));
const SWAP_PLAN = PLAN.extend({ amountIn: UNITS, minOut: UNITS });

/** What a planner proposes. On a chain, the amounts are `bigint`s in the tokens' smallest units. */
export interface ActionPlan<Amount = number> {
  /** The most to pay for the job, in millisats. On a chain, how much to sell. */
  amountIn: Amount;
  /** The fewest bytes of result that are worth that price. On a chain, the least to receive. */
  minOut: Amount;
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
export interface Planner<Spec = Purchase, Amount = number> {
  /** Returns a plan. `cap` is what is left of the mandate's cap after buying data. */
  plan(spec: Spec, cap: Amount, market: MarketData, options?: PlanOptions): Promise<ActionPlan<Amount>>;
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

  /** Plans a swap of the whole cap, at the market's price less slippage, and never below the voted floor. */
  plan(spec: SwapAction, cap: bigint, market: MarketData): Promise<ActionPlan<bigint>>;
  /** Plans a purchase. With no price in the market data, any result will do. */
  plan(spec: Purchase, cap: number, market: MarketData): Promise<ActionPlan>;
  async plan(
    spec: Purchase | SwapAction,
    cap: number | bigint,
    { price }: MarketData,
  ): Promise<ActionPlan<number | bigint>> {
    return "assetIn" in spec ? this.#planSwap(spec, BigInt(cap), price) : this.#planPurchase(spec, Number(cap), price);
  }

  #planSwap({ minRate, decimalsIn, decimalsOut }: SwapAction, amountIn: bigint, price = 0): ActionPlan<bigint> {
    const scaled = BigInt(Math.floor(price * (1 - this.#slippageBps / 10_000) * Number(RATE_SCALE)));
    const rate = (scaled * 10n ** BigInt(decimalsOut)) / 10n ** BigInt(decimalsIn);
    if (rate <= minRate) return { amountIn, minOut: floorOf(amountIn, minRate), reasoning: "That is the voted floor." };
    return { amountIn, minOut: floorOf(amountIn, rate), reasoning: `The market's price is ${price}.` };
  }

  #planPurchase(spec: Purchase, cap: number, price?: number): ActionPlan {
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
  readonly #maxTokens: number;

  /** `maxTokens` limits each answer, with the model's thinking. The default is 1,024. */
  constructor(model: LanguageModel, { maxTokens = MAX_TOKENS }: { maxTokens?: number } = {}) {
    this.#model = model;
    this.#maxTokens = maxTokens;
  }

  /** Asks the model. Throws a MandateError if it fails, or if its answer is not a plan. */
  plan(spec: SwapAction, cap: bigint, market: MarketData, options?: PlanOptions): Promise<ActionPlan<bigint>>;
  /** The same, for a job that is bought over Lightning. */
  plan(spec: Purchase, cap: number, market: MarketData, options?: PlanOptions): Promise<ActionPlan>;
  async plan(
    spec: Purchase | SwapAction,
    cap: number | bigint,
    { reports }: MarketData,
    options: PlanOptions = {},
  ): Promise<ActionPlan<number | bigint>> {
    const { instructions, subject, schema } = "assetIn" in spec ? swapTask(spec) : purchaseTask(spec);
    const quote = (text: string, label: string): string => wrapUntrusted(sanitizeForPrompt(text, MAX_QUOTED), label);
    const { fullStream } = streamText({
      model: this.#model,
      system: [...instructions, `HARD CAP: amountIn must not be more than ${cap}.`, UNTRUSTED_CONTENT_INSTRUCTION].join(
        "\n",
      ),
      prompt: [quote(subject, "the job"), ...reports.map(({ seller, text }) => quote(text, seller))].join("\n"),
      maxOutputTokens: this.#maxTokens,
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
      if (part.type === "finish" && part.finishReason === "length") {
        throw new MandateError(`The model's answer was cut short at the limit of ${this.#maxTokens} tokens.`);
      }
    }
    options.signal?.throwIfAborted();
    // Models often wrap JSON in a code block.
    const { data, error } = schema.safeParse(
      parseFields(answer.slice(answer.indexOf("{"), answer.lastIndexOf("}") + 1)),
    );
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

/** What a model is asked to plan, and the form of its answer. */
interface PlanningTask {
  instructions: string[];
  subject: string;
  schema: z.ZodType<ActionPlan<number | bigint>>;
}

function purchaseTask(spec: Purchase): PlanningTask {
  const instructions = [
    "You plan the purchase of one job. Answer with one JSON object and nothing else:",
    '{"reasoning": why, in a sentence, "amountIn": the most to pay, in whole millisats, "minOut": the fewest bytes of result that are worth it}',
  ];
  return { instructions, subject: describeSeller(spec), schema: PLAN };
}

function swapTask({ assetIn, assetOut, decimalsIn, decimalsOut, minRate }: SwapAction): PlanningTask {
  const instructions = [
    "You plan one swap of tokens. Answer with one JSON object and nothing else:",
    '{"reasoning": why, in a sentence, "amountIn": how much to sell, "minOut": the least to receive}',
    "Give amounts as strings of digits, in each token's smallest unit.",
    `FLOOR: minOut must be at least amountIn * ${minRate} / ${RATE_SCALE}, rounded up.`,
  ];
  const subject = `Sell ${assetIn} (${decimalsIn} decimals) for ${assetOut} (${decimalsOut} decimals).`;
  return { instructions, subject, schema: SWAP_PLAN };
}
