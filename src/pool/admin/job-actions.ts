import type { Limits } from "../../base/limits.js";
import { checkRequest } from "../../nip90/check-request.js";
import { type JobRecord, statusOf } from "../../store/tables/job-record.js";
import type { StoredPayment } from "../../store/tables/payment-table.js";
import type { JobBatch } from "../jobs/job-batch.js";
import { isForLostJob } from "../payments/payment-ledger.js";

// Each gives the reason if it does nothing. To throw would roll back the other jobs of the round.

export function cancelJob(round: JobBatch, id: string): string | undefined {
  const entry = round.get(id);
  const done = entry && round.apply(entry, { type: "dismiss", addressed: round.requestOf(entry).job.addressed });
  return done ? undefined : "It has ended already.";
}

export async function retryJob(round: JobBatch, id: string, limits: Limits): Promise<string | undefined> {
  const { tx } = round;
  const stored = round.get(id) ? undefined : await tx.jobHistory.lockFinished(id);
  const [entry] = round.adopt(stored ? [stored] : []);
  if (!entry) return "It has not ended.";
  const request = round.requestOf(entry);
  const payments = await tx.payments.lockOfJob(id);
  const obstacle = whyNotRetryable(entry.record, payments) ?? checkRequest(request, limits);
  if (obstacle) return obstacle;

  await tx.jobHistory.reopen(entry.seq);
  for (const payment of payments.filter(isForLostJob))
    await tx.payments.update({ ...payment, state: "held", reason: undefined });
  round.apply(entry, { type: "revive", job: request.job });
  // It was read with the expiry of its former life.
  entry.request = undefined;
  return undefined;
}

function whyNotRetryable(record: JobRecord, payments: StoredPayment[]): string | undefined {
  const { origin, account } = record;
  if (statusOf(record) === "result") return "It has a result, and a job is answered once.";
  if (origin?.ancestors.length) return `It is a sub-job. Retry the job that asked for it, ${origin.ancestors[0]}.`;
  if (payments.some((payment) => payment.refunding))
    return "Its refund has begun. The customer can send a new request.";
  if (account && account.paid < account.billed)
    return "Its invoice was not paid in time, and a customer is asked once. The customer can send a new request.";
  return undefined;
}
