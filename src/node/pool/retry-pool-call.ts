import type { Clock } from "../../base/clock.js";
import { retry } from "../../base/retry.js";
import { hasRpcCode, RpcError } from "../../rpc/rpc-error.js";

/** Returns whether a call failed in transit: it may not have reached the pool, or the reply may have been lost. */
export function isTransientCallError(error: unknown): boolean {
  return hasRpcCode(error, "UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED");
}

/** Returns whether a call reached the pool, and the pool refused it. */
export function isRefusedCall(error: unknown): error is RpcError {
  return error instanceof RpcError && !isTransientCallError(error);
}

/** Retries a call for as long as the pool is unreachable, since a running job survives a restart of its pool. */
export function retryPoolCall<Result>(call: () => Promise<Result>, clock: Clock, signal: AbortSignal): Promise<Result> {
  return retry(clock, call, { when: isTransientCallError, signal });
}
