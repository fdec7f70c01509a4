import { type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { type Charge, type Decrypt, type FeedbackReply, parseReply, type Reply } from "../nip90/reply.js";
import type { NostrEvent } from "../nostr/event.js";
import { CallError } from "./call-error.js";
import { Job } from "./job.js";
import type { Mailbox } from "./mailbox.js";
import type { Relays } from "./relays.js";
import { Transcript } from "./transcript.js";

/** A price that the provider who was asked has named. Its invoice is unchecked. */
export interface PaymentRequest extends Charge {
  provider: string;
  /** The id of the job's request. */
  job: string;
  /** The id of the feedback that asks, which is the event to zap. */
  feedback: string;
  /** Aborts when the job ends. */
  signal: AbortSignal;
}

/** Called once for each invoice. A throw cancels the job, which then fails with that error. */
export type Pay = (request: PaymentRequest) => void | Promise<void>;

export interface Terms {
  request: NostrEvent;
  provider: string;
  timeout: number;
  decrypt?: Decrypt;
  pay?: Pay;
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
  readonly #invoices = new Set<string>();
  /** A signer decrypts at its own pace, and replies must keep their order. */
  #reading = Promise.resolve();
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
    return new Job(request, provider, transcript);
  }

  /** Stops listening, and leaves the job to the provider. */
  abandon(error: unknown): void {
    this.#transcript.fail(error);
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
    if (this.ended.aborted) return;
    if (reply.type === "result") {
      this.#transcript.succeed(reply);
      return;
    }
    this.#transcript.add(reply);
    if (reply.status === "error") {
      this.#transcript.fail(new CallError("failed", reply.text || "The provider failed the job, and gave no reason."));
    } else if (reply.status === "payment-required") {
      this.#pay(reply).catch((error: unknown) => this.#giveUp(error));
    }
  }

  async #pay({ id, charge, text }: FeedbackReply): Promise<void> {
    const { pay, provider, request } = this.#terms;
    if (!charge)
      throw new CallError("payment-required", `The provider asks to be paid, and names no price. ${text}`.trim());
    if (!pay) {
      const unit = charge.currency === "bitcoin" ? "msats" : charge.currency;
      const message = `The provider asks ${charge.amount} ${unit} for this job, and no way to pay was given.`;
      throw new CallError("payment-required", message, { charge });
    }
    // A provider may repeat its demand in a new event.
    const invoice = charge.bolt11?.toLowerCase() ?? String(charge.amount);
    if (this.#invoices.has(invoice)) return;
    this.#invoices.add(invoice);
    await pay({ ...charge, provider, job: request.id, feedback: id, signal: this.ended });
  }

  #giveUp(error: unknown): void {
    if (this.ended.aborted) return;
    this.#transcript.fail(error);
    if (this.#stage !== "signed") this.#parts.withdraw(this.#terms.request);
  }
}
