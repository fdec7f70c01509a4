import { messageOf } from "../base/errors.js";
import { CallError } from "../client/call-error.js";
import type { Job } from "../client/job.js";
import type { Result } from "../client/reply-stream.js";
import type { NostrEvent } from "../nostr/event.js";
import { MandateError, PolicyError } from "./errors.js";
import type { MandateReceipt } from "./order.js";
import type { Purchase } from "./purchase.js";
import type { MandateSession } from "./session.js";

export interface PurchaseResult {
  /** The id of the request. */
  job: string;
  content: string;
  /** Missing if the job was free. */
  receipt?: MandateReceipt;
}

/**
 * Requests a job through the client. If the provider names a price, `pay` is called with the id of that event,
 * and with the result if that came first.
 *
 * The job is never cancelled, even if this run fails or is aborted: the policy may have paid for it, and the next run
 * then collects its result.
 */
export async function buy(
  session: MandateSession,
  purchase: Purchase,
  pay: (demand: string, result?: string) => Promise<MandateReceipt>,
  bid?: number,
): Promise<PurchaseResult> {
  const job = await requestJob(session, purchase, bid);
  const demand = await demandOf(job);
  const receipt = demand && (await pay(demand.id, demand.result));
  // Another run paid first, for a request of its own.
  if (receipt && receipt.job !== job.id) return collect(session, purchase, receipt);
  const result = receipt ? paidResult(session, purchase.provider, job.id, job.result()) : job.result();
  return { job: job.id, content: (await resultOf(job.id, result)).content, receipt };
}

/** Sends a request that the policy has signed. */
export function requestJob(session: MandateSession, purchase: Purchase, bid?: number): Promise<Job> {
  const { client, signal } = session.deps;
  const options = { bid: bid || undefined, signal };
  return client.requestUnmanaged(purchase.provider, purchase, options, (template) => session.signRequest(template));
}

/** Waits for the result of a job that another run requested and paid for. */
export async function collect(
  session: MandateSession,
  { provider, kind }: Purchase,
  receipt: MandateReceipt,
): Promise<PurchaseResult> {
  const { client, signal } = session.deps;
  const id = receipt.job ?? "";
  const { content } = await resultOf(
    id,
    paidResult(session, provider, id, client.awaitResult({ id, kind, provider }, signal)),
  );
  return { job: id, content, receipt };
}

/** The event in which the provider asks to be paid: feedback, or the result itself. A free job has none. */
export async function demandOf(job: Job): Promise<{ id: string; result?: string } | undefined> {
  for await (const { id, status } of job.feedback()) if (status === "payment-required") return { id };
  const { id, charge, content } = await resultOf(job.id, job.result());
  return charge && { id, result: content };
}

/** What this mandate has paid the payee, in this run or another. */
export async function receiptOf(session: MandateSession, payee: string): Promise<MandateReceipt | undefined> {
  return (await session.statement()).receipts.find((receipt) => receipt.payee === payee);
}

/** Submits an order and returns its receipt. If another run has just paid the payee, returns that run's receipt. */
export async function settle(session: MandateSession, payee: string, order: NostrEvent): Promise<MandateReceipt> {
  const refusal = await session.submit(order).then(
    () => undefined,
    (error: unknown) => {
      if (error instanceof PolicyError && error.gate === "executed") return error;
      throw error;
    },
  );
  const receipt = await receiptOf(session, payee);
  if (receipt) return receipt;
  throw refusal ?? new MandateError(`The policy has no record of paying ${payee}.`);
}

/** Waits for the result of a job that was paid for. If none comes, it claims the money back to the policy's wallet. */
async function paidResult(
  session: MandateSession,
  provider: string,
  job: string,
  result: Promise<Result>,
): Promise<Result> {
  const { client, say } = session.deps;
  try {
    return await result;
  } catch (error) {
    if (!(error instanceof CallError) || (error.code !== "failed" && error.code !== "timeout")) throw error;
    try {
      const { refundTo } = await session.submit(session.sign(undefined, { refund: job }));
      if (refundTo) await client.claimUnmanaged(job, provider, refundTo);
      say("submit", `Claimed the refund of job ${job} for the policy's wallet.`);
    } catch (cause) {
      say("submit", `The refund of job ${job} is not claimed, so run again. ${messageOf(cause)}`);
    }
    throw error;
  }
}

function resultOf(job: string, result: Promise<Result>): Promise<Result> {
  return result.catch((cause: unknown) => {
    throw cause instanceof CallError ? new MandateError(`Job ${job} failed: ${cause.message}`, { cause }) : cause;
  });
}
