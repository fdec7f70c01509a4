import { SECOND } from "../../base/clock.js";
import { type Limits, TIMING, tookTooLong, tooLarge } from "../../base/limits.js";
import { uploadsOf } from "../../nip90/files.js";
import { isReference, type Job } from "../../nip90/job.js";
import type { FeedbackDraft } from "../../nip90/reply-events.js";
import { CAN_RUN_ATTEMPTS } from "../../rpc/report.js";
import {
  type Claim,
  currentClaim,
  dueAt,
  type JobAccount,
  type JobOutcome,
  type JobRecord,
  type JobState,
  statusOf,
} from "../../store/tables/job-record.js";
import type { JobCommand, ReportCommand, SellerInvoice, UnbilledAmount } from "./commands.js";

/** After a job has lost its node this many times, it may be the cause, so it runs alone. After one more, it fails. */
const DEATHS_BEFORE_ALONE = 2;
/**
 * The node enforces the time limits of `canRun` and `run`. The pool's deadlines are later, so its report can arrive.
 */
const OFFER_SLACK = SECOND;
const RUN_SLACK = 30 * SECOND;
/** A customer waits no longer than this for an invoice. */
const PRICING_TIMEOUT = 30 * SECOND;
/** A job that has been invoiced cannot be declined. If a node tries, the job is offered again after this long. */
const INVOICED_DECLINE_DELAY = 5 * SECOND;
/** How long a request that names us waits for a runner that may be just joining, before it is refused. */
const UNSERVED_WAIT = 15 * SECOND;

const QUEUED: FeedbackDraft = { status: "queued", text: "The job is waiting for a runner to be free." };
const RETRIED: FeedbackDraft = { status: "queued", text: "The provider is trying the job again." };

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
        (!record.account || record.takenBy === command.claim.node)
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

/** Applies a report from the node that has the job's current claim. */
function applyReport(
  record: JobRecord,
  claim: Claim,
  command: ReportCommand,
  { now, limits }: TransitionContext,
): Transition {
  const taken = withRunner(record, claim);
  switch (command.type) {
    case "claim":
      if (record.state.name === "claimed") return { record };
      return withFeedback(claimed(record, claim, now), { status: "processing" }, limits);
    case "progress":
      return withFeedback(taken, { status: "processing", text: command.text }, limits);
    case "partial":
    case "log":
      return withFeedback(taken, { status: command.type, text: command.text }, limits);
    case "output":
    case "complete": {
      const bytes = Buffer.byteLength(command.text);
      if (bytes > limits.resultBytes) return finish(taken, "error", tooLarge("result", bytes, limits.resultBytes));
      if (command.type === "complete") {
        const { invoice, unbilled } = command;
        const record = withCharge(taken, claim, invoice ?? unbilled);
        return {
          record: finish(record, "result").record,
          result: command.text,
          file: command.file,
          feedback: { status: "success" },
          invoice,
          unbilled,
        };
      }
      const change = withFeedback(taken, { status: "partial" }, limits);
      return change.feedback?.status === "partial" ? { ...change, result: command.text } : change;
    }
    case "quote": {
      // The customer is invoiced only once, even if the price has changed since.
      if (record.account?.billed) return queue(record);
      const { msats, expiresAt } = command.invoice;
      const account = { ...accountOf(record, claim, command.invoice.wallet), price: msats };
      // The job outlives its invoice, which may have been paid while the wallet was unreachable. It ends sooner once
      // the wallet confirms that the invoice expired unpaid.
      const waiting = { ...taken, account, expiresAt: expiresAt + TIMING.paidJobTtl };
      return billed({ ...waiting, state: { name: "awaiting-payment" } }, claim, command.invoice);
    }
    case "bill": {
      const due = command.amount - (record.account?.billed ?? 0);
      return due === command.invoice?.msats ? billed(taken, claim, command.invoice) : { record };
    }
    case "waive":
      return queue({ ...record, account: { ...accountOf(record, claim, command.wallet), free: command.granted } });
    case "defer":
      return defer(taken, now, command.delay);
    case "fail":
      return finish({ ...taken, cause: command.cause || undefined }, "error", command.text || "The job failed.");
    case "retry":
      return {
        record: { ...taken, retries: record.retries + 1, state: { name: "delayed", until: now + command.delay } },
      };
    case "decline": {
      const next = declined(record, command);
      if (next.declinedBy.includes(command.runner)) return queue(next);
      const failures = next.failedChecks?.filter((id) => id === command.runner).length ?? 0;
      const delay = (command.delay || INVOICED_DECLINE_DELAY) * 2 ** Math.max(0, failures - 1);
      return { record: { ...next, state: { name: "delayed", until: now + delay } } };
    }
    case "release":
      return queue(claim.quoting ? { ...record, skipQuote: true } : record);
  }
}

/** Handles a deadline: the request's expiration, or the `until` of the current state. */
function tick(record: JobRecord, now: number): Transition | undefined {
  const { state, expiresAt } = record;
  if (expiresAt <= now) {
    if (state.name === "awaiting-input")
      return finish(record, "error", "An input had not come when the request expired.");
    return finish(record, "expired", isOurs(record) ? "The request expired before the job was done." : "");
  }
  if (!("until" in state) || state.name === "queued" || state.until > now) return undefined;
  if (state.name === "awaiting-input") return { record: { ...record, state: awaitingInput(record.receivedAt, now) } };
  if (state.name === "delayed") return queue(record);
  if (!state.blocked) return lapse(record);
  // The node is alive, but cannot read an offer or report a time-out. A second run would only block a second node.
  return state.name === "offered" ? queue(record) : finish(record, "error", tookTooLong(state.hold.timeout));
}

/** Moves a near deadline of the current offer or claim. */
function postpone(record: JobRecord, token: string, now: number): Transition | undefined {
  const { state } = record;
  if (!("hold" in state) || state.hold.token !== token) return undefined;
  const until = Math.max(state.until, now + (state.name === "offered" ? TIMING.offer + OFFER_SLACK : RUN_SLACK));
  if (until === state.until && !state.blocked) return undefined;
  return { record: { ...record, state: { name: state.name, until, hold: state.hold } } };
}

/** Ends the wait of a job that no runner could take. After an outage of the pool, nodes first get time to rejoin. */
function tickUnserved(record: JobRecord, afterOutage: boolean, at: TransitionContext): Transition | undefined {
  if (dueAt(record) > at.now) return undefined;
  if (at.isServed()) return queue(record);
  if (afterOutage) return undefined;
  const declined = record.declinedBy.length > 0;
  return finish(
    record,
    "error",
    declined ? "This provider's runners declined the job." : "This provider has no runner for this request.",
  );
}

/** Whether the customer expects an outcome from us: the request names us, or one of our runners took it. */
function isOurs({ addressed, takenBy }: JobRecord): boolean {
  return Boolean(addressed || takenBy);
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
      state: outcome ? { name: "finished", outcome } : account ? { name: "awaiting-payment" } : record.state,
      inputsPending: record.inputsPending || record.state.name === "awaiting-input" || undefined,
      manualRefund: command.manualRefund,
      takenBy: node,
      runner: account?.runner ?? record.runner,
      account: account ? { ...account, paid: record.account?.paid ?? 0 } : record.account,
      expiresAt,
    },
  };
}

/** Has a job that could not be priced offered again after a delay, unless its customer has waited long enough. */
function defer(record: JobRecord, now: number, delay: number): Transition {
  // With no delay, the run merely could not start in time. Its price is not in question.
  if (delay === 0) return { record: { ...record, state: { name: "delayed", until: now } } };
  const { state } = record;
  const offeredAt = state.name === "offered" ? state.until - TIMING.offer - OFFER_SLACK : now;
  const { unpricedSince = offeredAt } = record;
  const until = now + delay;
  // The next attempt may take as long as an offer lasts.
  if (until + TIMING.offer <= unpricedSince + PRICING_TIMEOUT || record.account?.billed)
    return { record: { ...record, unpricedSince, state: { name: "delayed", until } } };
  return finish(record, "error", "The provider could not make an invoice, so nothing was charged. Try again later.");
}

/** Queues a job again after its node was lost, or fails it if that has happened too often. */
function lapse(record: JobRecord): Transition {
  const deaths = record.deaths + 1;
  if (deaths <= DEATHS_BEFORE_ALONE) return queue({ ...record, deaths });
  return finish(
    { ...record, deaths },
    "error",
    `The job was given up: its node was lost ${deaths} times while it ran.`,
  );
}

/** Schedules the next search for a missing input, with a back-off. */
function awaitingInput(since: number, now: number): JobState {
  return { name: "awaiting-input", until: now + Math.min(SECOND + Math.round((now - since) / 4), 15 * SECOND) };
}

/** Sends feedback, up to the limit per job. One last message then says that the limit has been reached. */
function withFeedback(record: JobRecord, feedback: FeedbackDraft, { feedbackPerJob }: Limits): Transition {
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

function accountOf({ account }: JobRecord, { runner }: Claim, wallet: string): JobAccount {
  return account ?? { wallet, runner, price: 0, billed: 0, paid: 0 };
}

function billed(record: JobRecord, claim: Claim, invoice?: SellerInvoice): Transition {
  if (!invoice) return { record };
  // The demand for payment counts as feedback, so that a customer who comes back can tell what followed it.
  return { record: { ...withCharge(record, claim, invoice), feedback: record.feedback + 1 }, invoice };
}

function withCharge(record: JobRecord, claim: Claim, charge?: UnbilledAmount): JobRecord {
  if (!charge) return record;
  const account = accountOf(record, claim, charge.wallet);
  return { ...record, account: { ...account, billed: account.billed + charge.msats } };
}

function cancel(record: JobRecord, message: string): Transition {
  const change = finish(record, "cancelled", message);
  const hasRun = record.omitted || record.marks.some(([, , status]) => status === "claimed");
  if (!record.account?.paid || !hasRun) return change;
  return { ...change, record: { ...record, state: { name: "finished", outcome: "cancelled", abandoned: true } } };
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

/**
 * Records which node and runner took the job. A spread that adds fields would be slow here: see "Writing for the job's
 * path" in docs/internals/performance.md.
 */
function withRunner(record: JobRecord, { node, runner }: Claim): JobRecord {
  return Object.assign({}, record, { takenBy: node, runner });
}

function claimed(record: JobRecord, claim: Claim, now: number): JobRecord {
  const until = now + claim.timeout + RUN_SLACK;
  return {
    ...withRunner(record, claim),
    state: { name: "claimed", until, hold: claim },
    // The pool's own limit is on waiting. A running job has its runner's whole time, if its request allows that.
    expiresAt: Math.max(record.expiresAt, Math.min(until, record.mayRunUntil ?? 0)),
  };
}

/** Records a runner's refusal. A `delay` means that its `canRun` failed, which is a refusal only if it keeps failing. */
function declined(record: JobRecord, { runner, delay }: { runner: string; delay?: number }): JobRecord {
  if (record.account?.billed) return record;
  const failedChecks = [...(record.failedChecks ?? []), runner];
  if (delay && failedChecks.filter((id) => id === runner).length < CAN_RUN_ATTEMPTS) return { ...record, failedChecks };
  return { ...record, declinedBy: [...new Set([...record.declinedBy, runner])] };
}

function queue(record: JobRecord): Transition {
  return { record: { ...record, state: { name: "queued" } } };
}

function finish(record: JobRecord, outcome: JobOutcome, message?: string): Transition {
  const state: JobState = { name: "finished", outcome };
  if (!message) return { record: { ...record, state } };
  const sequence = record.feedback + 1;
  return { record: { ...record, state, feedback: sequence }, feedback: { status: "error", text: message, sequence } };
}
