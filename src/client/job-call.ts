import { type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { Mutex } from "../base/mutex.js";
import { waitAtMost } from "../base/timeout.js";
import {
  type Charge,
  type Decrypt,
  type FeedbackReply,
  type JobReply,
  parseReply,
  type ResultReply,
} from "../nip90/reply.js";
import { type NostrEvent, tagValue } from "../nostr/event.js";
import type { RelaySet } from "../relay-client/relay-set.js";
import { CallError, throwAsCallError } from "./call-error.js";
import { FeedbackOrder } from "./feedback-order.js";
import { Job } from "./job.js";
import type { JobCharges } from "./job-charges.js";
import type { JobHandle } from "./job-handle.js";
import type { JobPayer } from "./job-payer.js";
import type { ProviderFiles } from "./provider-files.js";
import type { RefundClaimant } from "./refund-claimant.js";
import { throwAsRefusal } from "./relay-refusal.js";
import type { JobRef, ReplyRouter } from "./reply-router.js";
import { ReplyStream, type Result } from "./reply-stream.js";
import { isOutdated, isRequestStored, storedReplies } from "./stored-replies.js";

/** How long the last look at the relays may take, once a job's time is up. */
const LAST_READ_TIMEOUT = 5 * SECOND;
/** How long a result waits for an invoice that is expected to follow it. */
const LATE_INVOICE_TIMEOUT = 5 * SECOND;

export interface JobCallOptions {
  timeout: number;
  decrypt?: Decrypt;
  files: Pick<ProviderFiles, "resultOf">;
  signal?: AbortSignal;
  /** Handles what the provider asks to be paid. Without it, a demand for payment is only passed on as feedback. */
  charges?: JobCharges;
  /** The payer that `charges` uses. */
  payer?: JobPayer;
  /** Asks for the money back if the job fails or is cancelled. */
  claimant?: RefundClaimant;
  /** What the request offers to pay, in millisats. */
  bid?: number;
  /** Whether the caller asked for encryption. */
  confidential?: boolean;
  /** Tells the provider that the request is no longer wanted. Without it, the provider is not told. */
  cancel?(): void;
}

export interface JobCallDeps {
  relays: RelaySet;
  router: ReplyRouter;
  clock: Clock;
}

/** Runs the customer's side of one job: sends the request, reads the replies, pays, and settles the outcome. */
export class JobCall {
  readonly #options: JobCallOptions;
  readonly #deps: JobCallDeps;
  readonly #replies = new ReplyStream();
  readonly #order: FeedbackOrder;
  /** Keeps replies in order, since a signer may take any time to decrypt each. */
  readonly #reading = new Mutex();
  /** Held here while payments are in flight. Once it has arrived, no later failure replaces it. */
  #result?: Result;
  /** The provider's error. Like a result, it is held here while payments are in flight. */
  #failure?: CallError;
  /** The amount of each invoice that may have been paid. */
  readonly #invoices = new Map<string, number>();
  #resumed = false;
  #stage: "signed" | "sent" | "accepted" = "signed";
  #timedOut = false;
  /** Resolves with the feedback in which OpenAgents' pools follow each result. It has an invoice if anything is due. */
  readonly #lateInvoice: Promise<Charge | undefined>;
  #onLateInvoice!: (charge?: Charge) => void;

  constructor(options: JobCallOptions, deps: JobCallDeps) {
    this.#options = options;
    this.#deps = deps;
    this.#order = new FeedbackOrder(deps.clock, (feedback) => this.#replies.add(feedback));
    this.#lateInvoice = new Promise((resolve) => {
      this.#onLateInvoice = resolve;
    });
  }

  /** Aborts when the job has its outcome. */
  get ended(): AbortSignal {
    return this.#replies.ended;
  }

  /** Sends the request, and resolves once a relay has it. */
  async start(handle: JobHandle): Promise<Job> {
    const { request, provider } = handle;
    this.#watchTimeoutAndSignal(refOf(handle));
    await new Promise((resolve) => {
      this.ended.addEventListener("abort", resolve);
      this.#send(request, provider).then(resolve, (error: unknown) => this.#giveUp(error));
    });
    // The job ended before any relay accepted it, so this throws the reason.
    if (this.#stage !== "accepted") await this.#replies.outcome;
    return new Job(handle, this.#replies, this.#options);
  }

  /** In place of `start`: comes back to a job, and resolves once the replies that it has had so far are read. */
  async resume(handle: JobHandle): Promise<Job> {
    const job = refOf(handle);
    this.#resumed = true;
    const { relays, router } = this.#deps;
    this.#watchTimeoutAndSignal(job);
    try {
      const stored = await storedReplies(relays, job, this.ended).catch(throwAsCallError);
      this.#stage = "accepted";
      if (stored.length === 0 && !(await isRequestStored(relays, job.id, this.ended).catch(throwAsCallError))) {
        throw new CallError(
          "failed",
          "No relay has this job or an answer to it. It expired, was cancelled or was never sent.",
        );
      }
      const replies: JobReply[] = [];
      for (const event of stored) replies.push(await this.#parse(event));
      for (const [index, reply] of replies.entries()) {
        if (reply.type === "result") void this.#accept(reply, stored[index], true);
        else if (!isOutdated(reply, replies)) this.#handleFeedback(reply, true);
      }
      this.#order.flush();
      if (!this.ended.aborted)
        this.ended.addEventListener(
          "abort",
          router.resume(job, (event) => this.#receive(event), stored),
        );
    } catch (error) {
      this.abandon(error);
      await this.#replies.outcome;
    }
    return new Job(handle, this.#replies, this.#options);
  }

  /** In place of `start`: waits for the result of a request of which only the id is known. */
  awaitResult(job: JobRef): Promise<Result> {
    this.#watchTimeoutAndSignal(job);
    const forget = this.#deps.router.resume(job, (event) => this.#receive(event));
    this.ended.addEventListener("abort", forget);
    return this.#replies.outcome;
  }

  /** Stops listening without cancelling the job. If the result has already arrived, the job succeeds with it. */
  abandon(error: unknown): void {
    this.#order.flush();
    if (this.#result) this.#replies.succeed(this.#result);
    else this.#replies.fail(this.#failure ?? error);
  }

  #watchTimeoutAndSignal(job: JobRef): void {
    const { timeout, signal } = this.#options;
    const cancelTimeout = this.#deps.clock.after(timeout, () => void this.#timeOut(job));
    const abort = (): void => this.#giveUp(signal?.reason);
    signal?.addEventListener("abort", abort);
    this.ended.addEventListener("abort", () => {
      cancelTimeout();
      signal?.removeEventListener("abort", abort);
    });
  }

  /** Reads the relays once more before giving up: if this process was suspended, the outcome may have come meanwhile. */
  async #timeOut(job: JobRef): Promise<void> {
    const { relays, router, clock } = this.#deps;
    this.#timedOut = true;
    const read = (): Promise<NostrEvent[]> => storedReplies(relays, job, this.ended);
    const readOnceMore = async (): Promise<void> => {
      // The first try may only find that the connection has died.
      for (const event of await read().catch(read)) router.route(event);
      await this.#reading.run(() => {});
      if (this.#result) await this.#replies.outcome;
    };
    if (this.#stage === "accepted" && !this.#result) {
      await waitAtMost(
        clock,
        LAST_READ_TIMEOUT,
        readOnceMore().catch(() => {}),
        this.ended,
      );
    }
    const late = `The provider gave no result within ${this.#options.timeout / SECOND} s. It may be offline, or need longer.`;
    this.#giveUp(new CallError("timeout", late));
  }

  async #send(request: NostrEvent, provider: string): Promise<void> {
    const { relays, router } = this.#deps;
    await router.listen(request);
    if (this.ended.aborted) return;
    const { id, kind, created_at } = request;
    const forget = router.expect({ id, kind, provider }, created_at, (event) => this.#receive(event));
    this.ended.addEventListener("abort", forget);
    this.#stage = "sent";
    await relays.publish(request, { grace: 0, signal: this.ended }).catch(throwAsRefusal);
    this.#stage = "accepted";
  }

  #receive(event: NostrEvent): void {
    // A reply proves that a relay has the request. It may come before the relay's OK, which some relays never send.
    this.#stage = "accepted";
    void this.#reading.run(() => this.#read(event));
  }

  async #read(event: NostrEvent): Promise<void> {
    if (this.ended.aborted) return;
    try {
      const reply = await this.#parse(event);
      if (reply.type === "result") void this.#accept(reply, event, false);
      else this.#handleFeedback(reply, false);
    } catch (error) {
      this.#giveUp(error);
    }
  }

  async #parse(event: NostrEvent): Promise<JobReply> {
    const reply = await this.#decrypt(event);
    // A long text's invoice is paid only once the text has been read.
    const { charge } = reply;
    if (charge?.bolt11 && !(reply.type === "result" && reply.link?.as))
      this.#invoices.set(charge.bolt11, charge.amount);
    if (reply.type !== "result" || !reply.link || this.#result) return reply;
    const { link, ...result } = reply;
    return { ...result, ...(await this.#options.files.resultOf(link, this.ended, () => this.#claimForFile())) };
  }

  /** A claim has the provider check its file. A person or another process may have paid for it. */
  #claimForFile(): void {
    const msats = [...this.#invoices.values()].reduce((sum, amount) => sum + amount, 0);
    this.#options.claimant?.start({ msats, automatic: false }, { again: true });
  }

  async #decrypt(event: NostrEvent): Promise<JobReply> {
    try {
      return await parseReply(event, this.#options.decrypt);
    } catch (cause) {
      throw new CallError("failed", `The provider's answer cannot be decrypted: ${messageOf(cause)}`, { cause });
    }
  }

  /** `earlier` is whether the reply was sent before the job was resumed. */
  #handleFeedback(reply: FeedbackReply, earlier: boolean): void {
    const { status, charge } = reply;
    if (status === "request-payment" || (this.#result && status === "payment-required")) {
      this.#onLateInvoice(charge);
      return;
    }
    if (this.ended.aborted || this.#result || this.#failure) return;
    this.#order.add(reply);
    if (status === "error") {
      void this.#fail(reply);
    } else if (status === "payment-required" && !this.#timedOut) {
      this.#pay(reply, earlier).catch((error: unknown) => {
        // An earlier demand may have been paid in some other way, so the job can still go on.
        if (!this.#result && !this.#failure && !earlier) this.#giveUp(error);
      });
    }
  }

  async #pay({ charge, text }: Pick<FeedbackReply, "charge" | "text">, earlier: boolean): Promise<string | undefined> {
    const { charges } = this.#options;
    if (!charges) return undefined;
    if (charge) return earlier ? charges.handleEarlier(charge, this.ended) : charges.handle(charge, this.ended);
    throw new CallError("payment-required", `The provider asks to be paid, and names no price. ${text}`.trim());
  }

  async #accept(reply: ResultReply, event: NostrEvent | undefined, earlier: boolean): Promise<void> {
    if (this.ended.aborted || this.#result || this.#failure) return;
    const { payer, charges, bid = 0 } = this.#options;
    const result: Result = { ...reply };
    this.#result = result;
    this.#order.flush();
    // OpenAgents' pools invoice the rest of the bid after the result. Their results have no `request` tag.
    if (!result.charge && charges && bid > charges.total && !tagValue(event?.tags ?? [], "request")) {
      result.charge = await waitAtMost(this.#deps.clock, LATE_INVOICE_TIMEOUT, this.#lateInvoice, this.ended);
    }
    if (result.charge && charges) {
      result.unpaid = "The wait for the wallet was ended. Look the payment up there.";
      await this.#pay({ charge: result.charge, text: "" }, earlier).then(
        (handling) => {
          if (handling === "paid") delete result.unpaid;
          else result.unpaid = "The invoice is to be paid by hand.";
        },
        (error: unknown) => (result.unpaid = messageOf(error)),
      );
    }
    // The result can arrive before the wallet confirms the payment, and the caller may close the wallet once it has it.
    await payer?.settled();
    this.#replies.succeed(result);
  }

  /** The error can arrive before the wallet confirms the payment, and the job must still report what was paid. */
  async #fail({ text, owed }: FeedbackReply): Promise<void> {
    const { payer, charges, claimant } = this.#options;
    this.#failure = new CallError("failed", text || "The provider failed the job, and gave no reason.");
    // A provider that has asked for nothing cannot owe anything, and must not get an invoice that names our wallet.
    claimant?.start(this.#resumed || charges?.total ? owed : undefined);
    await payer?.finish(this.ended);
    this.abandon(this.#failure);
  }

  #giveUp(error: unknown): void {
    if (this.ended.aborted) return;
    this.abandon(error);
    const { cancel, claimant } = this.#options;
    if (this.#stage === "signed" || this.#result || this.#failure || !cancel) return;
    cancel();
    claimant?.start();
  }
}

function refOf({ request: { id, kind }, provider }: JobHandle): JobRef {
  return { id, kind, provider };
}
