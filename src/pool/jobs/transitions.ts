import { SECOND } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import { uploadsOf } from "../../nip90/files.js";
import { isReference, type Job } from "../../nip90/job.js";
import type { FeedbackDraft } from "../../nip90/reply-events.js";
import { currentClaim, type JobRecord, type JobState, statusOf } from "../../store/tables/job-record.js";
import type { JobCommand } from "./commands.js";
import { DEATHS_BEFORE_ALONE, lapse, postpone, tick, tickUnserved } from "./deadline-transitions.js";
import {
  awaitingInput,
  claimed,
  finish,
  isOurs,
  OFFER_SLACK,
  queue,
  type Transition,
  type TransitionContext,
  withFeedback,
} from "./record-changes.js";
import { applyReport, declined } from "./report-transitions.js";
import { hasRun } from "./timeline.js";

/** How long a request that names us waits for a runner that may be just joining, before it is refused. */
const UNSERVED_WAIT = 15 * SECOND;

const QUEUED: FeedbackDraft = { status: "queued", text: "The job is waiting for a runner to be free." };
const RETRIED: FeedbackDraft = { status: "queued", text: "The provider is trying the job again." };

/** Whether the job needs a node process to itself, so that another crash takes no other job down. */
export function mustRunAlone({ deaths }: JobRecord): boolean {
  return deaths >= DEATHS_BEFORE_ALONE;
}

/** Whether a queued job may still need an invoice before it can run. */
export function awaitsQuote({ account, skipQuote, deaths }: JobRecord): boolean {
  return !skipQuote && deaths === 0 && !account?.free && !account?.billed;
}

export function initialRecord(job: Job, now: number): JobRecord {
  const state: JobState =
    job.input.some(isReference) || uploadsOf(job).length > 0 ? awaitingInput(now, now) : { name: "queued" };
  return {
    state,
    receivedAt: now,
    expiresAt: job.expiration,
    addressed: job.addressed || undefined,
    declinedBy: [],
    deaths: 0,
    retries: 0,
    feedback: 0,
    depth: 0,
    marks: [],
  };
}

/**
 * The job state machine: a pure function that decides every change to a job. It returns `undefined` for a command that
 * does not apply, which makes repeated, late and forged commands harmless.
 *
 *     (awaiting-input) → queued ⇄ offered → claimed → finished
 *                          ↑←──── (delayed) ←───┘
 *                          ↑← (awaiting-payment) ← offered
 */
export function transition(record: JobRecord, command: JobCommand, at: TransitionContext): Transition | undefined {
  const { state } = record;
  if (command.type === "revive") return revive(record, command.job, at);
  if (command.type === "undelivered") {
    if (statusOf(record) !== "result") return undefined;
    return finish({ ...record, undelivered: command.reason, manualRefund: command.exposed }, "error", command.message);
  }
  if (state.name === "finished") return undefined;
  switch (command.type) {
    case "refuse":
      return currentClaim(record) ? undefined : finish(record, "error", command.message);
    case "resolve":
      return state.name === "awaiting-input" ? queue({ ...record, depth: command.depth }) : undefined;
    case "offer": {
      if (state.name !== "queued") return undefined;
      const until = at.now + TIMING.offer + OFFER_SLACK;
      return { record: { ...record, state: { name: "offered", until, hold: command.claim } } };
    }
    case "take":
      return state.name === "queued" &&
        record.expiresAt > at.now &&
        (!record.account || record.takenBy === command.claim.node || record.account.wallet === command.wallet)
        ? { record: claimed(record, command.claim, at.now) }
        : undefined;
    case "pay":
      return pay(record, command, at.now);
    case "unpaid":
      return finish(record, "expired", "The invoice expired unpaid.");
    case "cancel":
      if (command.author !== at.customer) return undefined;
      return cancel(record, isOurs(record) && !command.silent ? "The job was cancelled by its customer." : "");
    case "dismiss":
      return finish(
        record,
        "cancelled",
        record.takenBy || command.addressed ? "The job was cancelled by its provider." : "",
      );
    case "lapse":
      return currentClaim(record)?.token === command.token ? lapse(record) : undefined;
    case "unserved":
      if (state.name !== "queued" || state.until !== undefined) return undefined;
      return { record: { ...record, state: { name: "queued", until: at.now + UNSERVED_WAIT } } };
    case "tick":
      if (state.name === "queued" && record.expiresAt > at.now) return tickUnserved(record, command.keepClaims, at);
      return command.keepClaims && currentClaim(record) && record.expiresAt > at.now ? undefined : tick(record, at.now);
    case "recover":
      return recover(record, command);
    case "blocked":
      if (!("hold" in state) || state.hold.token !== command.token || state.blocked) return undefined;
      return { record: { ...record, state: { ...state, blocked: true } } };
    case "postpone":
      return postpone(record, command.token, at.now);
    case "notify":
      return state.name === "queued" ? withFeedback(record, QUEUED, at.limits) : undefined;
    case "reroute":
      return state.name === "queued" ? { record } : undefined;
    default: {
      const claim = currentClaim(record);
      if (claim?.token === command.token && claim.worker === command.worker)
        return applyReport(record, claim, command, at);
      // A slow `canRun` declines after its offer has expired. Record that anyway, or the runner would be asked for
      // ever.
      return command.type === "decline" ? { record: declined(record, command) } : undefined;
    }
  }
}

/** Reopens a job. That counts as a retry, so that the new run does not reuse the sub-jobs that ended with the job. */
function revive(record: JobRecord, job: Job, { now, limits }: TransitionContext): Transition | undefined {
  if (record.state.name !== "finished" || record.state.outcome === "result") return undefined;
  const { state, declinedBy, deaths } = initialRecord(job, now);
  const expiresAt = now + (record.account?.paid ? TIMING.paidJobTtl : TIMING.requestTtl);
  const revived = {
    ...record,
    state,
    declinedBy,
    failedChecks: [],
    deaths,
    expiresAt,
    cause: undefined,
    retries: record.retries + 1,
    unpricedSince: undefined,
    undelivered: undefined,
    manualRefund: undefined,
  };
  // This outdates the error that the customer was sent.
  return record.takenBy || job.addressed ? withFeedback(revived, RETRIED, limits) : { record: revived };
}

/** Catches up with what the customer has been told already, so it sends nothing. Payments are credited one by one later. */
function recover(record: JobRecord, command: Extract<JobCommand, { type: "recover" }>): Transition {
  const { outcome, node = record.takenBy, account, expiresAt = record.expiresAt } = command;
  return {
    record: {
      ...record,
      state: outcome
        ? { name: "finished", outcome }
        : account && !account.afterwards
          ? { name: "awaiting-payment" }
          : record.state,
      inputsPending: record.inputsPending || record.state.name === "awaiting-input" || undefined,
      manualRefund: command.manualRefund,
      ranEarlier: record.ranEarlier || command.ran,
      // The runner that has invoiced it must run it, whatever that said before.
      declinedBy: account ? [] : record.declinedBy,
      takenBy: node,
      runner: account?.runner ?? record.runner,
      account: account ?? record.account,
      expiresAt,
    },
  };
}

function cancel(record: JobRecord, message: string): Transition {
  const change = finish(record, "cancelled", message);
  // After a restore, the payment for that run may be credited only later.
  if (record.ranEarlier) return { ...change, record: { ...change.record, manualRefund: true } };
  if (!record.account?.paid || !hasRun(record)) return change;
  return {
    ...change,
    record: { ...change.record, state: { name: "finished", outcome: "cancelled", abandoned: true } },
  };
}

function pay(
  record: JobRecord,
  { msats, excess }: { msats: number; excess?: number },
  now: number,
): Transition | undefined {
  const { account, state } = record;
  if (!account) return undefined;
  const credited = { ...account, paid: account.paid + msats };
  if (excess) credited.excess = (account.excess ?? 0) + excess;
  const paid = { ...record, account: credited, expiresAt: now + TIMING.paidJobTtl };
  if (state.name !== "awaiting-payment") return { record: paid };
  return record.inputsPending ? { record: { ...paid, state: awaitingInput(now, now) } } : queue(paid);
}
