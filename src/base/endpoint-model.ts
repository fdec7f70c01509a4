import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import type { LanguageModel } from "ai";
import type { Environment } from "./settings/environment.js";
import { modelSettings } from "./settings/model.js";

/** The first model of MODEL_NAME, at the endpoint in MODEL_URL. Returns nothing unless both are set. */
export function endpointModel(env: Environment): LanguageModel | undefined {
  const settings = modelSettings(env);
  const name = settings?.names[0];
  if (!settings || !name) return undefined;
  return createOpenAICompatible({ name: "endpoint", baseURL: settings.url, apiKey: settings.apiKey })(name);
}
