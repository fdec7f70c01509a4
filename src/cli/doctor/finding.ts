import { SECOND } from "../../base/clock.js";

export const PATIENCE = 10 * SECOND;

export interface Verdict {
  level: "ok" | "warn" | "fail";
  /** Unless all is well, it ends with what to do. */
  text: string;
}

export interface Finding extends Verdict {
  subject: string;
}

/** How far another machine's clock is ahead of ours, in milliseconds, by that machine's name. */
export type Offsets = Map<string, number>;

export const ok = (text: string): Verdict => ({ level: "ok", text });
export const warn = (text: string): Verdict => ({ level: "warn", text });
export const fail = (text: string): Verdict => ({ level: "fail", text });
