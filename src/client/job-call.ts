import { type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { Mutex } from "../base/mutex.js";
import { type Decrypt, type FeedbackReply, type JobReply, parseReply, type ResultReply } from "../nip90/reply.js";
import type { NostrEvent } from "../nostr/event.js";
import type { RelaySet } from "../relay-client/relay-set.js";
import { CallError, throwAsCallError } from "./call-error.js";
import { Job } from "./job.js";
import type { JobPayer } from "./job-payer.js";
import type { JobRef, ReplyRouter } from "./reply-router.js";
import { ReplyStream, type Result } from "./reply-stream.js";

export interface JobCallOptions {
  timeout: number;
  decrypt?: Decrypt;
  signal?: AbortSignal;
  /** Pays what the provider asks. Without it, a demand for payment is only passed on as feedback. */
  payer?: JobPayer;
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
  /** Keeps replies in order, since a signer may take any time to decrypt each. */
  readonly #reading = new Mutex();
  /** Held here while payments are in flight. Once it has arrived, no later failure replaces it. */
  #result?: Result;
  #stage: "signed" | "sent" | "accepted" = "signed";

  constructor(options: JobCallOptions, deps: JobCallDeps) {
    this.#options = options;
    this.#deps = deps;
  }

  /** Aborts when the job has its outcome. */
  get ended(): AbortSignal {
    return this.#replies.ended;
  }

  /** Sends the request, and resolves once a relay has it. */
  async start(request: NostrEvent, provider: string): Promise<Job> {
    this.#watchTimeoutAndSignal();
    await new Promise((resolve) => {
      this.ended.addEventListener("abort", resolve);
      this.#send(request, provider).then(resolve, (error: unknown) => this.#giveUp(error));
    });
    // The job ended before any relay accepted it, so this throws the reason.
    if (this.#stage !== "accepted") await this.#replies.outcome;
    return new Job(request, provider, this.#replies, this.#options.payer);
  }

  /** In place of `start`: waits for the result of a request that was sent earlier. */
  resume(job: JobRef): Promise<Result> {
    this.#watchTimeoutAndSignal();
    const forget = this.#deps.router.resume(job, (event) => this.#receive(event));
    this.ended.addEventListener("abort", forget);
    return this.#replies.outcome;
  }

  /** Stops listening without cancelling the job. If the result has already arrived, the job succeeds with it. */
  abandon(error: unknown): void {
    if (this.#result) this.#replies.succeed(this.#result);
    else this.#replies.fail(error);
  }

  #watchTimeoutAndSignal(): void {
    const { timeout, signal } = this.#options;
    const late = `The provider gave no result within ${timeout / SECOND} s. It may be offline, or need longer.`;
    const cancelTimeout = this.#deps.clock.after(timeout, () => this.#giveUp(new CallError("timeout", late)));
    const abort = (): void => this.#giveUp(signal?.reason);
    signal?.addEventListener("abort", abort);
    this.ended.addEventListener("abort", () => {
      cancelTimeout();
      signal?.removeEventListener("abort", abort);
    });
  }

  async #send(request: NostrEvent, provider: string): Promise<void> {
    const { relays, router } = this.#deps;
    await router.listen(request);
    if (this.ended.aborted) return;
    const { id, kind, created_at } = request;
    const forget = router.expect({ id, kind, provider }, created_at, (event) => this.#receive(event));
    this.ended.addEventListener("abort", forget);
    this.#stage = "sent";
    await relays.publish(request, { grace: 0, signal: this.ended }).catch(throwAsCallError);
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
      this.#handle(await parseReply(event, this.#options.decrypt));
    } catch (cause) {
      this.#giveUp(
        new CallError("failed", `The provider's answer cannot be decrypted: ${messageOf(cause)}`, { cause }),
      );
    }
  }

  #handle(reply: JobReply): void {
    if (this.ended.aborted || this.#result) return;
    if (reply.type === "result") {
      void this.#accept(reply);
      return;
    }
    this.#replies.add(reply);
    if (reply.status === "error") {
      this.#replies.fail(new CallError("failed", reply.text || "The provider failed the job, and gave no reason."));
    } else if (reply.status === "payment-required") {
      this.#pay(reply).catch((error: unknown) => {
        if (!this.#result) this.#giveUp(error);
      });
    }
  }

  async #pay({ charge, text }: FeedbackReply): Promise<void> {
    const { payer } = this.#options;
    if (!payer) return;
    if (charge) return payer.pay(charge, this.ended);
    throw new CallError("payment-required", `The provider asks to be paid, and names no price. ${text}`.trim());
  }

  async #accept(reply: ResultReply): Promise<void> {
    const { payer } = this.#options;
    const result: Result = { ...reply };
    this.#result = result;
    if (reply.charge && payer) {
      result.unpaid = "The wait for the wallet was ended. Look the payment up there.";
      await payer.pay(reply.charge, this.ended).then(
        () => delete result.unpaid,
        (error: unknown) => (result.unpaid = messageOf(error)),
      );
    }
    // The result can arrive before the wallet confirms the payment, and the caller may close the wallet once it has it.
    await payer?.settled();
    this.#replies.succeed(result);
  }

  #giveUp(error: unknown): void {
    if (this.ended.aborted) return;
    this.abandon(error);
    if (this.#stage !== "signed" && !this.#result) this.#options.cancel?.();
  }
}
