import { JobError } from "../../base/errors.js";
import { LIMITS, tooLarge } from "../../base/limits.js";
import type { ReportMessage } from "../../rpc/stream.js";

/** In UTF-16 code units. Each takes at most three bytes, which leaves room for the rest of the message. */
const MAX_TEXT_PER_MESSAGE = LIMITS.rpcMessageBytes / 4;

/** Returns the text, or throws a JobError if it is too large for a report. */
export function checkReportSize(text: string, what: string): string {
  const bytes = Buffer.byteLength(text);
  if (bytes > LIMITS.resultBytes) throw new JobError(tooLarge(what, bytes, LIMITS.resultBytes));
  return text;
}

/** The reports that a node has yet to send, and those that it must send again if the stream breaks. */
export class ReportQueue {
  /** By token, the latest report other than feedback for each claim that the pool has not closed. */
  readonly #open = new Map<string, ReportMessage>();
  #unsent: ReportMessage[] = [];

  /** Whether the pool has closed every claim. */
  get settled(): boolean {
    return this.#open.size === 0;
  }

  get hasUnsent(): boolean {
    return this.#unsent.length > 0;
  }

  add(report: ReportMessage): void {
    if (!isFeedback(report)) this.#open.set(report.token, report);
    this.#unsent.push(report);
  }

  /** Forgets a claim that the pool has closed. */
  close(token: string): void {
    this.#open.delete(token);
  }

  /** Queues the claim of each running job again, which renews its lease. */
  addHeartbeat(): void {
    for (const report of this.#open.values())
      if (report.type === "claim" || report.type === "bill") this.#unsent.push(report);
  }

  /** Removes and returns as many unsent reports as fit in one message. */
  take(): ReportMessage[] {
    let length = 0;
    const overflow = this.#unsent.findIndex(({ text }) => {
      length += text.length;
      return length > MAX_TEXT_PER_MESSAGE;
    });
    return this.#unsent.splice(0, overflow > 0 ? overflow : this.#unsent.length);
  }

  /**
   * Returns the reports for a new stream's hello, which must mention every job. An outcome can be large, so the hello
   * has a claim in its place and the outcome is queued to follow.
   */
  restart(): ReportMessage[] {
    const open = [...this.#open.values()];
    this.#unsent = [...this.#unsent.filter(isFeedback), ...open.filter(isOutcome)];
    return open.map((report) => (isOutcome(report) ? { ...report, type: "claim", text: "" } : report));
  }
}

function isFeedback({ type }: ReportMessage): boolean {
  return type === "progress" || type === "partial";
}

function isOutcome({ type }: ReportMessage): boolean {
  return type === "complete" || type === "fail";
}
