import { type LanguageModel, wrapLanguageModel } from "ai";
import type { Environment } from "../base/settings/environment.js";
import { modelSettings } from "../base/settings/model.js";
import { answerChecks } from "./answer-checks.js";
import { type ModelEndpoint, providerAt } from "./endpoint.js";

/**
 * A chat model of an OpenAI-compatible endpoint, for the AI SDK. It works around the differences between servers, and
 * removes the model's thinking from its text. A call fails with a `JobError` if the server has cut the prompt, or if
 * the model has spent all its tokens on thinking. Parameters that the AI SDK does not know, such as `top_k`, go in
 * `providerOptions.endpoint`.
 *
 * @example
 * ```ts
 * import { generateText } from "ai";
 * import { chatModel } from "openagents-node/model";
 *
 * const model = chatModel({ url: "http://127.0.0.1:11434/v1" }, "llama3.2");
 * const { text } = await generateText({ model, prompt: "What is Nostr?", maxOutputTokens: 200 });
 * ```
 */
export function chatModel(endpoint: ModelEndpoint, name: string): LanguageModel {
  return wrapLanguageModel({ model: providerAt(endpoint).chatModel(name), middleware: answerChecks });
}

/** The first model of MODEL_NAME, at the endpoint in MODEL_URL. Returns `undefined` unless both are set. */
export function endpointModel(env: Environment): LanguageModel | undefined {
  const settings = modelSettings(env);
  const name = settings?.names[0];
  return settings && name ? chatModel(settings, name) : undefined;
}
