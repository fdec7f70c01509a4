import { backoff } from "../../base/backoff.js";
import { type Clock, sleep } from "../../base/clock.js";
import { RpcError } from "../../rpc/rpc-error.js";

/** The call may not have reached the pool, or its answer may not have come back. */
export function isTransientCallError(error: unknown): boolean {
  return error instanceof RpcError && /^(UNAVAILABLE|DEADLINE_EXCEEDED|CANCELLED)$/.test(error.code);
}

/** Repeats a call for as long as the pool is away, since a job outlives the loss of its pool. */
export async function retryPoolCall<Result>(
  call: () => Promise<Result>,
  clock: Clock,
  signal: AbortSignal,
): Promise<Result> {
  for (let failures = 1; ; failures++) {
    signal.throwIfAborted();
    try {
      return await call();
    } catch (error) {
      if (!isTransientCallError(error)) throw error;
      await sleep(clock, backoff(failures), signal);
    }
  }
}
