// The part of the state machine that handles a node's reports.

import { SECOND } from "../../base/clock.js";
import { TIMING, tooLarge } from "../../base/limits.js";
import { CAN_RUN_ATTEMPTS } from "../../rpc/report.js";
import type { Claim, JobAccount, JobRecord } from "../../store/tables/job-record.js";
import type { ReportCommand, SellerInvoice, UnbilledAmount } from "./commands.js";
import {
  claimed,
  finish,
  OFFER_SLACK,
  queue,
  type Transition,
  type TransitionContext,
  withFeedback,
  withRunner,
} from "./record-changes.js";

/** A customer waits no longer than this for an invoice. */
const PRICING_TIMEOUT = 30 * SECOND;
/** A job that has been invoiced cannot be declined. If a node tries, the job is offered again after this long. */
const INVOICED_DECLINE_DELAY = 5 * SECOND;

/** Applies a report from the node that has the job's current claim. */
export function applyReport(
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
      return change.feedback?.status === "partial" ? { ...change, result: command.text, file: command.file } : change;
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

/** Records a runner's refusal. A `delay` means that its `canRun` failed, which is a refusal only if it keeps failing. */
export function declined(record: JobRecord, { runner, delay }: { runner: string; delay?: number }): JobRecord {
  if (record.account?.billed) return record;
  const failedChecks = [...(record.failedChecks ?? []), runner];
  if (delay && failedChecks.filter((id) => id === runner).length < CAN_RUN_ATTEMPTS) return { ...record, failedChecks };
  return { ...record, declinedBy: [...new Set([...record.declinedBy, runner])] };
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

function accountOf({ account }: JobRecord, { runner }: Claim, wallet: string): JobAccount {
  return account ?? { wallet, runner, price: 0, billed: 0, paid: 0 };
}
