import { SetupError } from "../errors.js";
import { type Environment, setting } from "./environment.js";
import { flag, httpUrl, listOf, text, wholeNumber } from "./formats.js";

/**
 * An OpenAI-compatible endpoint, and how much of it strangers may use.
 *
 * @example
 * ```ts
 * import type { ModelSettings } from "openagents-node";
 *
 * declare const settings: ModelSettings;
 * const [defaultModel] = settings.names;
 * ```
 */
export interface ModelSettings {
  /** The base URL, without `/chat/completions`. */
  url: string;
  apiKey?: string;
  /** The chat models. The first is the default. */
  names: string[];
  embeddingName?: string;
  /** The most tokens in one answer. */
  maxTokens: number;
  /** The most characters in one prompt. */
  maxInput: number;
  jobsPerDay: number;
  /** Whether requests that name no provider are answered too. */
  answerAnyone: boolean;
}

/**
 * Reads the `MODEL_…` settings. Returns `undefined` if no endpoint is set.
 *
 * @example
 * ```ts
 * import { modelSettings } from "openagents-node";
 *
 * const model = modelSettings({ MODEL_URL: "http://127.0.0.1:11434/v1", MODEL_NAME: "llama3.2" });
 * console.log(model?.names);
 * ```
 */
export function modelSettings(env: Environment): ModelSettings | undefined {
  const url = setting(env, "MODEL_URL", httpUrl);
  const settings = {
    apiKey: setting(env, "MODEL_API_KEY", text),
    names: setting(env, "MODEL_NAME", listOf(text)) ?? [],
    embeddingName: setting(env, "MODEL_EMBEDDING_NAME", text),
    maxTokens: setting(env, "MODEL_MAX_TOKENS", wholeNumber(1, 100_000)) ?? 1024,
    maxInput: setting(env, "MODEL_MAX_INPUT", wholeNumber(1, 4_000_000)) ?? 32_000,
    jobsPerDay: setting(env, "MODEL_JOBS_PER_DAY", wholeNumber(0, 100_000_000)) ?? 200,
    answerAnyone: setting(env, "MODEL_ANSWER_ANYONE", flag) ?? false,
  };
  if (url) return { url: url.replace(/(\/chat\/completions)?\/?$/, ""), ...settings };
  if (settings.names.length === 0 && !settings.embeddingName) return undefined;
  throw new SetupError("A model is named, but MODEL_URL is not set. For Ollama it is http://127.0.0.1:11434/v1.");
}
