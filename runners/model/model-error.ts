import { APICallError, RetryError } from "ai";
import { type JobContext, JobError } from "openagents-node";

/**
 * Logs a failed model call, and returns the error to show the customer. The endpoint's own message is never passed on,
 * since it may name the operator's account.
 */
export function toModelError(ctx: Pick<JobContext, "signal" | "getLogger" | "getJob">, error: unknown): unknown {
  if (ctx.signal.aborted || error instanceof JobError) return error;
  const last = RetryError.isInstance(error) ? error.lastError : error;
  const status = APICallError.isInstance(last) ? last.statusCode : undefined;
  // The error object holds the whole prompt and its message may quote it, so an encrypted job logs neither.
  const reason = ctx.getJob().encrypted ? undefined : (last as Error | undefined)?.message;
  ctx.getLogger().error({ status, reason }, "The call to MODEL_URL failed.");
  if (status === 429) return new JobError("The model is busy. Try again later.");
  if (status && status >= 400) return new JobError(`The model refused the request, with status ${status}.`);
  return new JobError("The model could not be reached, or broke off its answer. Try again.");
}

/**
 * Returns the result for an answer that ends at the limit of tokens. Feedback says so. Many customers read none, so the
 * result says so too, unless the customer has set that limit itself.
 */
export function cutShort(ctx: Pick<JobContext, "progress">, text: string, maxTokens: number, asked = false): string {
  const notice = `The answer was cut short at the limit of ${maxTokens} tokens.`;
  ctx.progress(notice);
  return asked ? text : `${text}\n\n(${notice})`;
}
