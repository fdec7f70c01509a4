import type { FeedbackReply } from "../nip90/reply.js";
import { isEncrypted } from "../nip90/request.js";
import type { NostrEvent } from "../nostr/event.js";
import type { JobHandle } from "./job-handle.js";
import type { JobPayer } from "./job-payer.js";
import type { Refund, RefundClaimant } from "./refund-claimant.js";
import type { ReplyStream, Result } from "./reply-stream.js";

/**
 * A job whose request a relay has accepted. As the input of another call, it stands for its result.
 *
 * @example
 * ```ts
 * import { type Job } from "openagents-node/client";
 *
 * declare const job: Job;
 * for await (const { status, text } of job.feedback()) console.error(status, text);
 * console.log((await job.result()).content);
 * ```
 */
export class Job {
  /** The id of the request. */
  readonly id: string;
  /** The signed request. */
  readonly request: NostrEvent;
  /** The provider's public key, in hex. */
  readonly provider: string;
  /** Whether the request is encrypted. If it is not, anyone can read it and its result. */
  readonly encrypted: boolean;
  /**
   * Whether the caller asked for encryption, rather than getting it by default.
   * @internal
   */
  readonly confidential: boolean;
  readonly #handle: JobHandle;
  readonly #replies: ReplyStream;
  readonly #payer: JobPayer | undefined;
  readonly #claimant: RefundClaimant | undefined;

  /** @internal */
  constructor(
    handle: JobHandle,
    replies: ReplyStream,
    { payer, claimant, confidential = false }: { payer?: JobPayer; claimant?: RefundClaimant; confidential?: boolean },
  ) {
    const { request, provider } = handle;
    this.id = request.id;
    this.request = request;
    this.provider = provider;
    this.encrypted = isEncrypted(request);
    this.confidential = confidential;
    this.#handle = handle;
    this.#replies = replies;
    this.#payer = payer;
    this.#claimant = claimant;
  }

  /** What to save, in order to come back to the job with `Client.resume`. It may hold a secret key. */
  get handle(): JobHandle {
    return this.#handle;
  }

  /** The millisats that the wallet has confirmed paying for it so far, with fees. */
  get paid(): number {
    return this.#payer?.paid ?? 0;
  }

  /**
   * Yields the job's feedback in order, from its start or as far back as is kept, and ends with the job. It never
   * throws: use `result` for errors.
   */
  feedback(): AsyncGenerator<FeedbackReply, void> {
    return this.#replies.read();
  }

  /** Resolves to the result. Rejects with a CallError, or with the reason of the call's signal. */
  result(): Promise<Result> {
    return this.#replies.outcome;
  }

  /**
   * Tells what became of the money, once the job has ended. The client claims a refund whether or not this is called.
   * If the provider has said that it refunds at once, this waits up to 30 s for the money. It resolves to `undefined` if
   * the job has a result that could be read, or nothing was paid, and never rejects.
   */
  async refund(): Promise<Refund | undefined> {
    await this.#replies.outcome.catch(() => {});
    return this.#claimant?.outcome();
  }
}
