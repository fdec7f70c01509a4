// The small changes to a job's record from which the state machine in transitions.ts is built.

import { SECOND } from "../../base/clock.js";
import type { Limits } from "../../base/limits.js";
import type { FeedbackDraft } from "../../nip90/reply-events.js";
import type { Claim, JobOutcome, JobRecord, JobState } from "../../store/tables/job-record.js";
import type { SellerInvoice, UnbilledAmount } from "./commands.js";

/**
 * The node enforces the time limits of `canRun` and `run`. The pool's deadlines are later, so its report can arrive.
 */
export const OFFER_SLACK = SECOND;
export const RUN_SLACK = 30 * SECOND;

/** The effect of a command. */
export interface Transition {
  record: JobRecord;
  /** What the customer is sent: feedback, preceded by a result if there is one. */
  result?: string;
  /** Whether `result` is the link of a file. */
  file?: boolean;
  feedback?: FeedbackDraft;
  /** An invoice that the customer is asked to pay after that. */
  invoice?: SellerInvoice;
  /** A price that the customer is asked to pay once the wallet gives an invoice for it. */
  unbilled?: UnbilledAmount;
}

export interface TransitionContext {
  customer: string;
  now: number;
  limits: Limits;
  /** Whether any registered runner may take the job. */
  isServed(): boolean;
}

export function queue(record: JobRecord): Transition {
  return { record: { ...record, state: { name: "queued" } } };
}

export function finish(record: JobRecord, outcome: JobOutcome, message?: string): Transition {
  const state: JobState = { name: "finished", outcome };
  if (!message) return { record: { ...record, state } };
  const sequence = record.feedback + 1;
  return { record: { ...record, state, feedback: sequence }, feedback: { status: "error", text: message, sequence } };
}

/** Sends feedback, up to the limit per job. One last message then says that the limit has been reached. */
export function withFeedback(record: JobRecord, feedback: FeedbackDraft, { feedbackPerJob }: Limits): Transition {
  if (record.feedback > feedbackPerJob) return { record };
  const sequence = record.feedback + 1;
  const last: FeedbackDraft = {
    status: "processing",
    text: `The job has sent its ${feedbackPerJob} messages of feedback. The next will be its outcome.`,
  };
  return {
    record: { ...record, feedback: sequence },
    feedback: { ...(sequence > feedbackPerJob ? last : feedback), sequence },
  };
}

/** Schedules the next search for a missing input, with a back-off. */
export function awaitingInput(since: number, now: number): JobState {
  return { name: "awaiting-input", until: now + Math.min(SECOND + Math.round((now - since) / 4), 15 * SECOND) };
}

/**
 * Records which node and runner took the job. A spread that adds fields would be slow here: see "Writing for the job's
 * path" in docs/internals/performance.md.
 */
export function withRunner(record: JobRecord, { node, runner }: Claim): JobRecord {
  return Object.assign({}, record, { takenBy: node, runner });
}

export function claimed(record: JobRecord, claim: Claim, now: number): JobRecord {
  const until = now + claim.timeout + RUN_SLACK;
  return {
    ...withRunner(record, claim),
    state: { name: "claimed", until, hold: claim },
    // The pool's own limit is on waiting. A running job has its runner's whole time, if its request allows that.
    expiresAt: Math.max(record.expiresAt, Math.min(until, record.mayRunUntil ?? 0)),
  };
}

/** Whether the customer expects an outcome from us: the request names us, or one of our runners took it. */
export function isOurs({ addressed, takenBy }: JobRecord): boolean {
  return Boolean(addressed || takenBy);
}
