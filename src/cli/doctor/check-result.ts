import { SECOND, systemClock } from "../../base/clock.js";
import { withTimeout } from "../../base/timeout.js";

/** How long a check waits for a relay, pool or wallet. */
export const CHECK_TIMEOUT = 10 * SECOND;

/** One line of `openagents doctor`'s report. */
export interface CheckResult {
  level: "ok" | "warn" | "fail";
  /** For a warning or a failure, the text ends with what to do about it. */
  text: string;
}

export interface LabelledCheckResult extends CheckResult {
  subject: string;
}

/** How many milliseconds each relay's or pool's clock is ahead of ours, by its name. */
export type ClockOffsets = Map<string, number>;

/** Runs a request with a signal that aborts after `CHECK_TIMEOUT`. */
export function withCheckTimeout<Result>(request: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  return withTimeout(systemClock, CHECK_TIMEOUT, request, `no answer within ${CHECK_TIMEOUT / SECOND} s`);
}

export const ok = (text: string): CheckResult => ({ level: "ok", text });
export const warn = (text: string): CheckResult => ({ level: "warn", text });
export const fail = (text: string): CheckResult => ({ level: "fail", text });
