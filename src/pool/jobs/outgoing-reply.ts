import type { Owed } from "../../nip90/refund.js";
import type { FeedbackDraft } from "../../nip90/reply-events.js";
import type { JobRecord } from "../../store/tables/job-record.js";
import type { Invoice } from "../../wallet/wallet.js";

/** What to tell a customer: feedback, and perhaps a result to send before it. */
export interface OutgoingReply {
  result?: string;
  /** Whether `result` is the link of a file. */
  file?: boolean;
  /** That file's content, if the reply is to carry it. */
  bytes?: Buffer;
  feedback: FeedbackDraft;
  invoice?: Invoice;
  /** A debt to tell of, other than the one that follows from the record. */
  owed?: Owed;
  /** The job's record after the change that the reply tells of. */
  record: JobRecord;
  now: number;
}
