import type { Job } from "../../nip90/job.js";
import type { FeedbackDraft } from "../../nip90/reply-events.js";
import type { Claim } from "../../store/tables/job-record.js";
import type { Invoice } from "../../wallet/wallet.js";

export interface SellerInvoice {
  /** The id of the wallet that made the invoice. */
  wallet: string;
  invoice: Invoice;
}

/** What a worker can say of a job. */
export type ClaimReport =
  | { type: "claim" }
  | { type: "feedback"; status: FeedbackDraft["status"]; text: string }
  /** A result that does not end the job. */
  | { type: "output"; result: string }
  /** With a bill, the customer pays afterwards. */
  | { type: "complete"; result: string; bill?: SellerInvoice }
  /** The job is to wait, with no node, until the bill is paid. */
  | { type: "quote"; bill: SellerInvoice }
  /** The run goes on once its customer has paid `total` in all. The bill is for what that lacks of having been asked. */
  | { type: "bill"; bill: SellerInvoice; total: number }
  /** The customer's free allowance covers the job, or does not. It is offered again, and then says which. */
  | { type: "waive"; wallet: string; granted: boolean }
  /** The job cannot be priced just now. */
  | { type: "defer"; delay: number }
  | { type: "fail"; message: string }
  | { type: "retry"; delay: number }
  | { type: "decline"; runner: string }
  | { type: "release" };

/** A word counts only while the worker holds the job under that token. */
export type ReportCommand = ClaimReport & Pick<Claim, "worker" | "token">;

/** All that can happen to a job. */
export type JobCommand =
  | ReportCommand
  /** The job cannot be served. With no message, its customer is not told. */
  | { type: "refuse"; message?: string }
  | { type: "resolve"; inputs: string[]; depth: number }
  | { type: "offer"; hold: Claim }
  /** A polling node claims it, with no offer before. */
  | { type: "take"; hold: Claim }
  | { type: "pay"; msats: number }
  /** One of its invoices has expired unpaid. */
  | { type: "unpaid" }
  | { type: "cancel"; author: string }
  /** The operator cancels it. `addressed` says whether its request names this pool. */
  | { type: "dismiss"; addressed: boolean }
  /** The operator gives a job that ended with no result a fresh life. */
  | { type: "revive"; job: Job }
  /** The worker that holds it under this token is taken for dead. */
  | { type: "lapse"; token: string }
  /** Its time has come. Holds are spared while their workers may not have been able to reach the pool. */
  | { type: "tick"; spareHolds: boolean }
  /** The runners have changed, so it may belong in other queues. */
  | { type: "reroute" };
