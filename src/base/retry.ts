import { backoff } from "./backoff.js";
import { type Clock, sleep } from "./clock.js";

export interface RetryOptions {
  /** Returns whether to try again after this error. `failures` counts the attempts that have failed, this one included. */
  when(error: unknown, failures: number): boolean;
  /** Stops the retrying: the pause ends at once, and the call rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** Calls `attempt` until it succeeds, with exponential back-off in between. An error that `when` rejects is thrown. */
export async function retry<Result>(
  clock: Clock,
  attempt: () => Promise<Result>,
  { when, signal }: RetryOptions,
): Promise<Result> {
  for (let failures = 1; ; failures++) {
    signal?.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      if (!when(error, failures)) throw error;
      await sleep(clock, backoff(failures), signal);
    }
  }
}
