import { HOUR } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { CallError } from "../../client/call-error.js";
import type { Client } from "../../client/client.js";
import type { Job } from "../../client/job.js";
import type { InvoiceToShow } from "../../client/job-charges.js";
import type { FeedbackReply } from "../../nip90/reply.js";
import type { PageWallet } from "../../ui/page-wallet.js";
import type { SavedJob, SavedJobs } from "./saved-jobs.js";

/** How long a job may take, from its request to its result. */
export const JOB_TIMEOUT = HOUR;
const MAX_SAVED_TEXT = 20_000;
const MAX_SAVED_NOTE = 500;
const STAGES = ["queued", "payment-required", "processing", "partial"];

export interface OrderDeps {
  client: Client;
  storage: SavedJobs;
  /** Called after each change. */
  changed(): void;
}

/** One of the customer's jobs: what is saved of it, and what this tab has heard. */
export class Order {
  saved: SavedJob;
  /** The provider's latest status among `STAGES`. */
  stage?: string;
  /** The provider's latest line of progress. */
  progress = "";
  partial = "";
  invoice?: InvoiceToShow;
  result?: string | File;
  /** Whether the result came with an invoice of its own. */
  billedAfter = false;
  /** Why the job cannot be followed just now. It may still be running. */
  trouble?: string;
  /** Whether that is because no relay answered. */
  unreachable = false;
  readonly #deps: OrderDeps;
  #following = false;

  constructor(saved: SavedJob, deps: OrderDeps) {
    this.saved = saved;
    this.result = saved.text;
    this.#deps = deps;
  }

  get id(): string {
    return this.saved.handle.request.id;
  }

  /** The invoice that the provider is waiting for. */
  get due(): InvoiceToShow | undefined {
    const waiting = this.saved.state === "open" && this.stage === "payment-required";
    return waiting || this.billedAfter ? this.invoice : undefined;
  }

  /** The millisats that the customer has been asked for. */
  get billed(): number {
    return Object.values(this.saved.billed ?? {}).reduce((total, msats) => total + msats, 0);
  }

  /** The millisats that a refund would be for. */
  get refundable(): number {
    return this.saved.owed?.msats ?? this.billed;
  }

  /** Comes back to the job, unless this tab follows it already or has its result. */
  resume(): void {
    if (this.#following || this.result !== undefined) return;
    const onInvoice = (invoice: InvoiceToShow): void => this.showInvoice(invoice);
    void this.follow(this.#deps.client.resume(this.saved.handle, { onInvoice, timeout: JOB_TIMEOUT }));
  }

  async follow(opening: Job | Promise<Job>): Promise<void> {
    this.#following = true;
    this.trouble = undefined;
    this.unreachable = false;
    this.partial = "";
    let hasResult = false;
    let note: string | undefined;
    try {
      const job = await opening;
      for await (const feedback of job.feedback()) {
        this.#hear(feedback);
        if (feedback.status === "processing") note = feedback.text.slice(0, MAX_SAVED_NOTE);
      }
      const { content, file, unpaid } = await job.result();
      hasResult = true;
      this.billedAfter = Boolean(unpaid);
      const keep = !file && !unpaid && content.length <= MAX_SAVED_TEXT;
      this.#save({ state: "done", error: undefined, note, text: keep ? content : undefined });
      this.result = file ? await file.blob() : content;
    } catch (error) {
      const code = error instanceof CallError ? error.code : undefined;
      const ended = !hasResult && (code === "failed" || code === "timeout");
      this.unreachable = code === "unreachable";
      if (this.unreachable) this.trouble = "This job is saved, and shows here once the connection is back.";
      else if (!ended || this.saved.state === "done") this.trouble = messageOf(error);
      else if (this.saved.state === "open") this.#save({ state: "failed", error: messageOf(error) });
    }
    this.#following = false;
    this.#deps.changed();
  }

  showInvoice(invoice: InvoiceToShow): void {
    this.invoice = invoice;
    this.#save({ billed: { ...this.saved.billed, [invoice.hash]: invoice.msats } });
  }

  /** The attempt is saved first, so that a page that is reloaded meanwhile does not ask for the money again. */
  async pay(wallet: PageWallet, { hash, bolt11 }: InvoiceToShow): Promise<void> {
    this.#save({ paying: hash });
    await wallet.pay(bolt11).catch((error: unknown) => {
      this.#save({ paying: undefined });
      throw error;
    });
  }

  async cancel(): Promise<void> {
    await this.#deps.client.cancel(this.saved.handle);
    if (this.saved.state === "open") this.#save({ state: "cancelled" });
  }

  async claimRefund(to: string): Promise<void> {
    await this.#deps.client.claimRefund(this.saved.handle, to);
    this.#save({ claimed: true });
  }

  #hear({ status, text, owed }: FeedbackReply): void {
    if (STAGES.includes(status)) this.stage = status;
    // Some runners send the next piece, and others the whole text so far.
    const isWhole = text.length > this.partial.length && text.startsWith(this.partial);
    if (status === "partial") this.partial = isWhole ? text : this.partial + text;
    else this.progress = status === "error" || status === "payment-required" ? "" : text;
    if (owed) this.#save({ owed });
    this.#deps.changed();
  }

  #save(change: Partial<SavedJob>): void {
    const { storage, changed } = this.#deps;
    const stored = storage.get(this.id);
    this.saved = { ...this.saved, ...stored, ...change };
    try {
      // A job that was removed stays removed.
      if (stored) storage.set(this.saved);
    } catch {
      // The storage is full. It has the job's handle, with which the rest can be read from the relays again.
    }
    changed();
  }
}
