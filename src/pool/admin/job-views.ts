import { isEncrypted } from "../../nip90/request.js";
import type { HistoryJob } from "../../store/tables/job-history-table.js";
import { statusOf, type TimelineEntry } from "../../store/tables/job-record.js";
import { DEBT_REASONS, type StoredPayment } from "../../store/tables/payment-table.js";
import type { JobCommand } from "../jobs/commands.js";
import type { JobCodec } from "../jobs/job-codec.js";
import { retriedAt } from "../jobs/timeline.js";
import type { JobDetail, JobSummary, PaymentView, TimelineEvent } from "./admin.js";

/** The label that an operator sees for each command in a job's stored timeline. */
const TIMELINE_LABELS: Readonly<Record<string, string>> = {
  refuse: "refused",
  resolve: "inputs fetched",
  offer: "offered",
  take: "claimed",
  claim: "claimed",
  decline: "declined",
  release: "handed back",
  lapse: "node lost",
  tick: "time up",
  quote: "invoiced",
  bill: "invoiced",
  waive: "allowance checked",
  defer: "price unknown",
  pay: "paid",
  unpaid: "not paid",
  retry: "failed, to be retried",
  fail: "failed",
  output: "partial result",
  progress: "feedback",
  partial: "feedback",
  log: "feedback",
  complete: "completed",
  cancel: "cancelled by the customer",
  dismiss: "cancelled by the operator",
  revive: "retried by the operator",
  unserved: "no runner for it",
  undelivered: "result not delivered",
  recover: "found answered on a relay",
  blocked: "event loop blocked",
  postpone: "deadline postponed",
  notify: "told that it is queued",
  reroute: "rerouted",
} satisfies Record<JobCommand["type"], string>;

export function jobSummary({ event, record, finishedAt, delivering }: HistoryJob): JobSummary {
  return {
    id: event.id,
    kind: event.kind,
    customer: event.pubkey,
    encrypted: isEncrypted(event),
    state: delivering ? "delivering" : statusOf(record),
    runner: record.runner,
    node: record.takenBy,
    receivedAt: record.receivedAt,
    retriedAt: retriedAt(record),
    finishedAt,
    paidMsats: record.account?.paid ?? 0,
  };
}

/** The full view of a job. An encrypted job's input and answer are left out. */
export function jobDetail(job: HistoryJob, payments: StoredPayment[], codec: JobCodec): JobDetail {
  const { receivedAt, expiresAt, marks, omitted = 0 } = job.record;
  const toEvent = ([after, command, state, runner, node]: TimelineEntry): TimelineEvent => ({
    time: receivedAt + after,
    event: TIMELINE_LABELS[command] ?? command,
    state,
    runner,
    node,
  });
  const clear = isEncrypted(job.event) ? undefined : codec.decodeRequest(job).job;
  return {
    ...jobSummary(job),
    expiresAt,
    timeline: [{ time: receivedAt, event: "received" }, ...marks.map(toEvent)],
    omitted,
    content: clear && { input: clear.input, param: clear.param, answer: job.answer?.content, cause: job.record.cause },
    payments: payments.map(paymentView),
  };
}

export function paymentView(payment: StoredPayment): PaymentView {
  const { hash, job, wallet, state, msats, time, runner, customer, reason } = payment;
  const unpaid = state === "open" || state === "closed";
  return {
    hash,
    job,
    wallet,
    state,
    msats,
    time,
    runner,
    customer,
    reason: unpaid ? undefined : reason && DEBT_REASONS[reason],
  };
}
