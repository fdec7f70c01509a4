/** How often one runner's `canRun` may fail for a job. The last failure counts as declining. */
export const CAN_RUN_ATTEMPTS = 4;

/**
 * What a node says about a job that it was offered. A run produces it, the job stream carries it as the `Report` of
 * proto/job_stream.proto, and the pool's state machine applies it. `Invoice` is BOLT 11 text until the pool parses it.
 */
export type JobReport<Invoice = string> =
  /** The runner has taken the job. Repeated as a heartbeat while it runs. */
  | { type: "claim" }
  /** Feedback for the customer: a status text, or a part of the result. */
  | { type: "progress" | "partial"; text: string }
  /** The run waits until the customer has paid `amount` in total. The invoice covers what was not yet requested. */
  | { type: "bill"; amount: number; invoice?: Invoice }
  /** `text` is the result or, with `file`, its link. The customer is asked to pay the invoice afterwards, or `amount` once it can be invoiced. */
  | { type: "complete"; text: string; file?: boolean; amount?: number; invoice?: Invoice }
  /** `text` is the error that the customer sees, and `cause` is for the pool's operator alone. */
  | { type: "fail"; text: string; cause?: string }
  /** Offer the job again after `delay` milliseconds: its run failed (`retry`), or it cannot begin now (`defer`). */
  | { type: "retry" | "defer"; delay: number }
  /** Offer the job again once the invoice is paid. It holds no slot meanwhile. */
  | { type: "quote"; invoice: Invoice }
  /** Offer the job again, saying whether it is among its customer's first `amount` free jobs of the day. */
  | { type: "waive"; amount: number }
  /** This runner will not take the job. With a `delay`, its `canRun` failed, and is to be asked again after a back-off. */
  | { type: "decline"; delay?: number }
  /** The job is handed back, for any runner. */
  | { type: "release" };
