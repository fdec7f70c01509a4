import { createOpenAICompatible, type OpenAICompatibleProvider } from "@ai-sdk/openai-compatible";
import { APICallError, RetryError } from "ai";
import { type JobContext, JobError, type ModelSettings } from "openagents-node";

/** Options that the library does not know are passed on under this name. */
export const ENDPOINT_NAME = "endpoint";

/** The operator named this address, so it is dialled without the guard. */
export function modelEndpoint({ url, apiKey }: ModelSettings): OpenAICompatibleProvider {
  return createOpenAICompatible({ name: ENDPOINT_NAME, baseURL: url, apiKey });
}

/** What the customer is told of a failed call. The endpoint's own words may name the operator's account. */
export function toModelError(ctx: Pick<JobContext, "signal" | "getLogger" | "getJob">, error: unknown): unknown {
  if (ctx.signal.aborted) return error;
  const last = RetryError.isInstance(error) ? error.lastError : error;
  const status = APICallError.isInstance(last) ? last.statusCode : undefined;
  // The error holds the whole prompt, and its message may quote it.
  const reason = ctx.getJob().encrypted ? undefined : (last as Error | undefined)?.message;
  ctx.getLogger().error({ status, reason }, "The call to MODEL_URL failed.");
  if (status === 429) return new JobError("The model is busy. Try again later.");
  if (status && status >= 400) return new JobError(`The model refused the request, with status ${status}.`);
  return new JobError("The model could not be reached, or broke off its answer. Try again.");
}
