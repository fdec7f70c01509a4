import { SECOND } from "../../base/clock.js";

export const CHECK_TIMEOUT = 10 * SECOND;

export interface CheckResult {
  level: "ok" | "warn" | "fail";
  /** Unless all is well, it ends with what to do. */
  text: string;
}

export interface LabelledCheckResult extends CheckResult {
  subject: string;
}

/** How far another machine's clock is ahead of ours, in milliseconds, by that machine's name. */
export type ClockOffsets = Map<string, number>;

export const ok = (text: string): CheckResult => ({ level: "ok", text });
export const warn = (text: string): CheckResult => ({ level: "warn", text });
export const fail = (text: string): CheckResult => ({ level: "fail", text });
