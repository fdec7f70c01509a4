import { JobError } from "../../base/errors.js";
import { LIMITS, tooLarge } from "../../base/limits.js";
import type { ReportMessage } from "../../rpc/stream.js";

/** In UTF-16 units, of which one takes three bytes at most. */
const MAX_TEXT_PER_MESSAGE = LIMITS.rpcMessageBytes / 4;

/** What a run says of its job. */
export type ReportBody = Pick<ReportMessage, "type"> &
  Partial<Pick<ReportMessage, "text" | "delay" | "invoice" | "amount">>;

export function toReport(body: ReportBody, about: Pick<ReportMessage, "jobId" | "token" | "runner">): ReportMessage {
  return { text: "", delay: 0, invoice: "", amount: 0, ...body, ...about };
}

/** Throws a JobError if the text is too large to be reported. */
export function checkReportSize(text: string, what: string): string {
  const bytes = Buffer.byteLength(text);
  if (bytes > LIMITS.resultBytes) throw new JobError(tooLarge(what, bytes, LIMITS.resultBytes));
  return text;
}

/** What a node has to tell its pool, and what it must tell again if the stream breaks. */
export class ReportQueue {
  /** By token, the claim or the last word of each job that the pool has not closed. */
  readonly #open = new Map<string, ReportMessage>();
  #unsent: ReportMessage[] = [];

  /** The pool has acknowledged everything. */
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

  close(token: string): void {
    this.#open.delete(token);
  }

  /** Says again which jobs are running. */
  addHeartbeat(): void {
    for (const report of this.#open.values())
      if (report.type === "claim" || report.type === "bill") this.#unsent.push(report);
  }

  /** As many of the unsent reports as fit in one message. */
  take(): ReportMessage[] {
    let length = 0;
    const overflow = this.#unsent.findIndex(({ text }) => {
      length += text.length;
      return length > MAX_TEXT_PER_MESSAGE;
    });
    return this.#unsent.splice(0, overflow > 0 ? overflow : this.#unsent.length);
  }

  /** The reports for a new stream's hello, which must mention every job. Outcomes may be large, so they follow it. */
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
