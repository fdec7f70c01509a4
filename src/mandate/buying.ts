import type { JobReply } from "../nip90/reply.js";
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

/** What this mandate has paid the payee, in this run or another. */
export async function receiptOf(session: MandateSession, payee: string): Promise<MandateReceipt | undefined> {
  return (await session.statement()).receipts.find((receipt) => receipt.payee === payee);
}

/** Submits an order. If another run has just paid its payee, that payment serves this run too. */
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

/** The result of a job that is paid for. */
export async function collect(
  session: MandateSession,
  purchase: Purchase,
  receipt: MandateReceipt,
): Promise<PurchaseResult> {
  const job = receipt.job ?? "";
  const { content } = await session.reply(purchase, job, (reply) => reply.type === "result");
  return { job, content, receipt };
}

/** Requests a job, and has `pay` settle the event in which its provider names a price. */
export async function buy(
  session: MandateSession,
  purchase: Purchase,
  pay: (demand: string) => Promise<MandateReceipt>,
  bid?: number,
): Promise<PurchaseResult> {
  const job = await session.request(purchase, bid);
  const reply = await session.reply(
    purchase,
    job,
    (one): one is JobReply => one.type === "result" || one.status === "payment-required",
  );
  if (reply.type === "result" && !reply.charge) return { job, content: reply.content };
  return collect(session, purchase, await pay(reply.id));
}
