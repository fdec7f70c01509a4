import type { Limits } from "../../base/limits.js";
import { checkRequest } from "../../nip90/check-request.js";
import { type JobRecord, statusOf } from "../../store/tables/job-record.js";
import { isForLostJob, type StoredPayment } from "../../store/tables/payment-table.js";
import type { JobBatch } from "../jobs/job-batch.js";

// The operator's actions on a job. Each returns the reason if it refuses, because a throw would roll back the other
// jobs in the batch.

export function cancelJob(batch: JobBatch, id: string): string | undefined {
  const job = batch.get(id);
  const done = job && batch.apply(job, { type: "dismiss", addressed: batch.requestOf(job).job.addressed });
  return done ? undefined : "It has ended already.";
}

export async function retryJob(batch: JobBatch, id: string, limits: Limits): Promise<string | undefined> {
  const { tx } = batch;
  const stored = batch.get(id) ? undefined : await tx.jobHistory.lockFinished(id);
  const [job] = batch.addLocked(stored ? [stored] : []);
  if (!job) return "It has not ended.";
  const request = batch.requestOf(job);
  const payments = await tx.payments.lockOfJob(id);
  const refusal = whyNotRetryable(job.record, payments) ?? checkRequest(request, limits);
  if (refusal) return refusal;

  await tx.jobHistory.reopen(job.seq);
  for (const payment of payments.filter(isForLostJob))
    await tx.payments.update({ ...payment, state: "held", reason: undefined });
  batch.apply(job, { type: "revive", job: request.job });
  // Drop the cached request, which was parsed with the old expiry.
  job.request = undefined;
  return undefined;
}

function whyNotRetryable(record: JobRecord, payments: StoredPayment[]): string | undefined {
  const { origin, account } = record;
  if (statusOf(record) === "result") return "It has a result, and a job is answered once.";
  if (record.stub) return "It was refused, and its request was not kept. The customer can send a new request.";
  if (origin?.ancestors.length) return `It is a sub-job. Retry the job that asked for it, ${origin.ancestors[0]}.`;
  if (payments.some((payment) => payment.refunding))
    return "Its refund has begun. The customer can send a new request.";
  if (account && account.paid < account.billed)
    return "Its invoice was not paid in time, and a customer is asked once. The customer can send a new request.";
  return undefined;
}
