import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { type LanguageModel, streamText } from "ai";
import { z } from "zod";
import { MINUTE } from "../base/clock.js";
import { messageOf, SetupError } from "../base/errors.js";
import { parseFields } from "../base/json.js";
import { sanitizeForPrompt, UNTRUSTED_CONTENT_INSTRUCTION, wrapUntrusted } from "../base/prompt-fence.js";
import * as field from "../nostr/fields.js";
import type { MarketData } from "./data-client.js";
import { MandateError } from "./errors.js";
import { describeSeller, type Purchase } from "./purchase.js";

const MAX_TOKENS = 1024;
const MAX_QUOTED = 4000;
const MODEL_TIMEOUT = 2 * MINUTE;
const GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/openai";

const PLAN = z.object({
  /** The most to pay for the job, in millisats. */
  amountIn: z.int().min(0),
  /** The fewest bytes of result that are worth it. */
  minOut: z.int().min(0),
  reasoning: z.string(),
});

export type ActionPlan = z.output<typeof PLAN>;

export interface PlanOptions {
  /** Is given a model's words as they come. */
  onDelta?(text: string): void;
  signal?: AbortSignal;
}

/** It only proposes. `cap` is what the data has left of the mandate's. */
export interface Planner {
  plan(spec: Purchase, cap: number, market: MarketData, options?: PlanOptions): Promise<ActionPlan>;
}

/** Needs no model: it offers all that is left, and expects what that buys at the market's price, less slippage. */
export class DeterministicPlanner implements Planner {
  readonly #slippageBps: number;

  /** In hundredths of a percent. */
  constructor({ slippageBps = 100 }: { slippageBps?: number } = {}) {
    if (!(slippageBps >= 0 && slippageBps <= 10_000)) {
      throw new SetupError(`slippageBps must be from 0 to 10000, not ${slippageBps}.`);
    }
    this.#slippageBps = slippageBps;
  }

  async plan(_spec: Purchase, cap: number, { price }: MarketData): Promise<ActionPlan> {
    if (!price) return { amountIn: cap, minOut: 1, reasoning: "No price is known, so any result will do." };
    const minOut = Math.floor((cap * (10_000 - this.#slippageBps)) / (price * 10_000));
    return { amountIn: cap, minOut, reasoning: `The market asks ${price} msats a byte.` };
  }
}

/** Asks a model, and tells it the cap. */
export class ModelPlanner implements Planner {
  readonly #model: LanguageModel;

  constructor(model: LanguageModel) {
    this.#model = model;
  }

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
      // The stream tells of it too. By default it is printed.
      onError() {},
    });
    let answer = "";
    for await (const part of fullStream) {
      if (part.type === "error") throw new MandateError(`The model failed: ${messageOf(part.error)}`);
      if (part.type === "text-delta" || part.type === "reasoning-delta") options.onDelta?.(part.text);
      if (part.type === "text-delta") answer += part.text;
    }
    options.signal?.throwIfAborted();
    // Models like to put JSON in a code block.
    const { data, error } = PLAN.safeParse(parseFields(answer.slice(answer.indexOf("{"), answer.lastIndexOf("}") + 1)));
    if (error) throw new MandateError(`The model's answer is not a plan. ${field.describeIssues(error)}`);
    return data;
  }
}

/** A ModelPlanner on Google's OpenAI-compatible endpoint. */
export class GeminiPlanner extends ModelPlanner {
  constructor(options: { apiKey: string; model?: string; baseURL?: string }) {
    const { apiKey, model = "gemini-3.1-flash-lite", baseURL = GEMINI_URL } = options;
    super(createOpenAICompatible({ name: "google", baseURL, apiKey })(model));
  }
}
