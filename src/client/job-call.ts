import { type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { type Decrypt, type FeedbackReply, type JobReply, parseReply, type ResultReply } from "../nip90/reply.js";
import type { NostrEvent } from "../nostr/event.js";
import { CallError } from "./call-error.js";
import { Job } from "./job.js";
import type { JobPayer } from "./job-payer.js";
import type { Relays } from "./relays.js";
import type { ReplyRouter } from "./reply-router.js";
import { ReplyStream, type Result } from "./reply-stream.js";

export interface JobCallOptions {
  request: NostrEvent;
  provider: string;
  timeout: number;
  decrypt?: Decrypt;
  payer: JobPayer;
  signal?: AbortSignal;
}

export interface JobCallDeps {
  relays: Relays;
  router: ReplyRouter;
  clock: Clock;
  /** Tells the provider that the request is no longer wanted. */
  cancel(request: NostrEvent): void;
}

/** One job's dealings with its provider, from the signed request to the outcome. */
export class JobCall {
  readonly #options: JobCallOptions;
  readonly #deps: JobCallDeps;
  readonly #replies = new ReplyStream();
  /** A signer decrypts at its own pace, and replies must keep their order. */
  #reading = Promise.resolve();
  /** Held back while payments are under way. Nothing that goes wrong after it has come can lose it. */
  #result?: Result;
  #stage: "signed" | "sent" | "taken" = "signed";

  constructor(terms: JobCallOptions, parts: JobCallDeps) {
    this.#options = terms;
    this.#deps = parts;
  }

  get ended(): AbortSignal {
    return this.#replies.ended;
  }

  /** Resolves once a relay has the request. */
  async start(): Promise<Job> {
    const { request, provider, timeout, signal } = this.#options;
    const replies = this.#replies;
    const late = `The provider gave no result within ${timeout / SECOND} s. It may be offline, or need longer.`;
    const cancelTimeout = this.#deps.clock.after(timeout, () => this.#giveUp(new CallError("timeout", late)));
    const abort = (): void => this.#giveUp(signal?.reason);
    signal?.addEventListener("abort", abort);
    this.ended.addEventListener("abort", () => {
      cancelTimeout();
      signal?.removeEventListener("abort", abort);
    });
    await new Promise((resolve) => {
      this.ended.addEventListener("abort", resolve);
      this.#send().then(resolve, (error: unknown) => this.#giveUp(error));
    });
    // The job has ended before it began, and its outcome says why.
    if (this.#stage !== "taken") await replies.outcome;
    return new Job(request, provider, replies, this.#options.payer);
  }

  /** Stops listening, and leaves the job to the provider. A result that has come stands. */
  abandon(error: unknown): void {
    if (this.#result) this.#replies.succeed(this.#result);
    else this.#replies.fail(error);
  }

  async #send(): Promise<void> {
    const { request, provider } = this.#options;
    const { relays, router } = this.#deps;
    await router.listen(request);
    if (this.ended.aborted) return;
    const forget = router.expect(request, provider, (event) => {
      // The provider's answer may come before the relay's OK, which some never send.
      this.#stage = "taken";
      this.#reading = this.#reading.then(() => this.#read(event));
    });
    this.ended.addEventListener("abort", forget);
    this.#stage = "sent";
    await relays.publish(request, this.ended);
    this.#stage = "taken";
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
    if (charge) return this.#options.payer.pay(charge, this.ended);
    throw new CallError("payment-required", `The provider asks to be paid, and names no price. ${text}`.trim());
  }

  async #accept(reply: ResultReply): Promise<void> {
    const { payer } = this.#options;
    const result: Result = { ...reply };
    this.#result = result;
    if (reply.charge) {
      result.unpaid = "The wait for the wallet was ended. Look the payment up there.";
      await payer.pay(reply.charge, this.ended).then(
        () => delete result.unpaid,
        (error: unknown) => (result.unpaid = messageOf(error)),
      );
    }
    // A provider may hear of a payment before we do, and a caller may close the wallet once it has the result.
    await payer.settled();
    this.#replies.succeed(result);
  }

  #giveUp(error: unknown): void {
    if (this.ended.aborted) return;
    this.abandon(error);
    if (this.#stage !== "signed" && !this.#result) this.#deps.cancel(this.#options.request);
  }
}
