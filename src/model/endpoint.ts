import { createOpenAICompatible, type OpenAICompatibleProvider } from "@ai-sdk/openai-compatible";
import { adaptingFetch } from "./adapting-fetch.js";

/** An OpenAI-compatible API. What `modelSettings` returns is one. */
export interface ModelEndpoint {
  /** The base URL, without `/chat/completions`. It is the operator's own, so the address guard does not apply. */
  url: string;
  /** Sent as a bearer token. */
  apiKey?: string;
}

export function providerAt({ url, apiKey }: ModelEndpoint): OpenAICompatibleProvider {
  return createOpenAICompatible({ name: "endpoint", baseURL: url, apiKey, includeUsage: true, fetch: adaptingFetch });
}
