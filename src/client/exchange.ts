import { type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { type Decrypt, type FeedbackReply, parseReply, type Reply, type ResultReply } from "../nip90/reply.js";
import type { NostrEvent } from "../nostr/event.js";
import { CallError } from "./call-error.js";
import { Job } from "./job.js";
import type { Mailbox } from "./mailbox.js";
import type { Relays } from "./relays.js";
import type { Till } from "./till.js";
import { type Result, Transcript } from "./transcript.js";

export interface Terms {
  request: NostrEvent;
  provider: string;
  timeout: number;
  decrypt?: Decrypt;
  till: Till;
  signal?: AbortSignal;
}

export interface ExchangeParts {
  relays: Relays;
  mailbox: Mailbox;
  clock: Clock;
  /** Tells the provider that the request is no longer wanted. */
  withdraw(request: NostrEvent): void;
}

/** One job's dealings with its provider, from the signed request to the outcome. */
export class Exchange {
  readonly #terms: Terms;
  readonly #parts: ExchangeParts;
  readonly #transcript = new Transcript();
  /** A signer decrypts at its own pace, and replies must keep their order. */
  #reading = Promise.resolve();
  /** Held back while payments are under way. Nothing that goes wrong after it has come can lose it. */
  #result?: Result;
  #stage: "signed" | "sent" | "taken" = "signed";

  constructor(terms: Terms, parts: ExchangeParts) {
    this.#terms = terms;
    this.#parts = parts;
  }

  get ended(): AbortSignal {
    return this.#transcript.ended;
  }

  /** Resolves once a relay has the request. */
  async start(): Promise<Job> {
    const { request, provider, timeout, signal } = this.#terms;
    const transcript = this.#transcript;
    const late = `The provider gave no result within ${timeout / SECOND} s. It may be offline, or need longer.`;
    const cancelTimeout = this.#parts.clock.after(timeout, () => this.#giveUp(new CallError("timeout", late)));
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
    if (this.#stage !== "taken") await transcript.outcome;
    return new Job(request, provider, transcript, this.#terms.till);
  }

  /** Stops listening, and leaves the job to the provider. A result that has come stands. */
  abandon(error: unknown): void {
    if (this.#result) this.#transcript.succeed(this.#result);
    else this.#transcript.fail(error);
  }

  async #send(): Promise<void> {
    const { request, provider } = this.#terms;
    const { relays, mailbox } = this.#parts;
    await mailbox.listen(request);
    if (this.ended.aborted) return;
    const forget = mailbox.expect(request, provider, (event) => {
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
      this.#hear(await parseReply(event, this.#terms.decrypt));
    } catch (cause) {
      this.#giveUp(
        new CallError("failed", `The provider's answer cannot be decrypted: ${messageOf(cause)}`, { cause }),
      );
    }
  }

  #hear(reply: Reply): void {
    if (this.ended.aborted || this.#result) return;
    if (reply.type === "result") {
      void this.#accept(reply);
      return;
    }
    this.#transcript.add(reply);
    if (reply.status === "error") {
      this.#transcript.fail(new CallError("failed", reply.text || "The provider failed the job, and gave no reason."));
    } else if (reply.status === "payment-required") {
      this.#pay(reply).catch((error: unknown) => {
        if (!this.#result) this.#giveUp(error);
      });
    }
  }

  async #pay({ charge, text }: FeedbackReply): Promise<void> {
    if (charge) return this.#terms.till.pay(charge, this.ended);
    throw new CallError("payment-required", `The provider asks to be paid, and names no price. ${text}`.trim());
  }

  async #accept(reply: ResultReply): Promise<void> {
    const { till } = this.#terms;
    const result: Result = { ...reply };
    this.#result = result;
    if (reply.charge) {
      result.unpaid = "The wait for the wallet was ended. Look the payment up there.";
      await till.pay(reply.charge, this.ended).then(
        () => delete result.unpaid,
        (error: unknown) => (result.unpaid = messageOf(error)),
      );
    }
    // A provider may hear of a payment before we do, and a caller may close the wallet once it has the result.
    await till.settled();
    this.#transcript.succeed(result);
  }

  #giveUp(error: unknown): void {
    if (this.ended.aborted) return;
    this.abandon(error);
    if (this.#stage !== "signed" && !this.#result) this.#parts.withdraw(this.#terms.request);
  }
}
