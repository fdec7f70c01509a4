import { createOpenAICompatible, type OpenAICompatibleProvider } from "@ai-sdk/openai-compatible";
import { APICallError, RetryError } from "ai";
import { type JobContext, JobError, type ModelSettings } from "openagents-node";

/** The key in `providerOptions` under which the AI SDK forwards options that it does not know, such as `top_k`. */
export const ENDPOINT_NAME = "endpoint";

/** The API at MODEL_URL. The address is the operator's own setting, so the address guard does not apply. */
export function modelEndpoint({ url, apiKey }: ModelSettings): OpenAICompatibleProvider {
  return createOpenAICompatible({ name: ENDPOINT_NAME, baseURL: url, apiKey });
}

/**
 * Logs a failed model call, and returns the error to show the customer. The endpoint's own message is never passed on,
 * since it may name the operator's account.
 */
export function toModelError(ctx: Pick<JobContext, "signal" | "getLogger" | "getJob">, error: unknown): unknown {
  if (ctx.signal.aborted) return error;
  const last = RetryError.isInstance(error) ? error.lastError : error;
  const status = APICallError.isInstance(last) ? last.statusCode : undefined;
  // The error object holds the whole prompt and its message may quote it, so an encrypted job logs neither.
  const reason = ctx.getJob().encrypted ? undefined : (last as Error | undefined)?.message;
  ctx.getLogger().error({ status, reason }, "The call to MODEL_URL failed.");
  if (status === 429) return new JobError("The model is busy. Try again later.");
  if (status && status >= 400) return new JobError(`The model refused the request, with status ${status}.`);
  return new JobError("The model could not be reached, or broke off its answer. Try again.");
}
