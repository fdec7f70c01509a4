import { type Clock, sleep } from "./clock.js";

/** Runs work that can be aborted. Its signal aborts after the delay, with `reason` as the error's message if given. */
export async function withTimeout<Result>(
  clock: Clock,
  delay: number,
  work: (signal: AbortSignal) => Promise<Result>,
  reason?: string,
): Promise<Result> {
  const timeout = new AbortController();
  const cancel = clock.after(delay, () => timeout.abort(reason && new Error(reason)));
  try {
    return await work(timeout.signal);
  } finally {
    cancel();
  }
}

/**
 * Waits for work that cannot be aborted. Returns its result, or `undefined` if the delay passes or the signal aborts
 * first. The work itself goes on.
 */
export async function waitAtMost<Result>(
  clock: Clock,
  delay: number,
  work: Promise<Result>,
  signal?: AbortSignal,
): Promise<Result | undefined> {
  const settled = new AbortController();
  const ended = signal ? AbortSignal.any([signal, settled.signal]) : settled.signal;
  try {
    return await Promise.race([work, sleep(clock, delay, ended).then(() => undefined)]);
  } finally {
    settled.abort();
  }
}
