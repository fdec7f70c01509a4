import type { FeedbackReply } from "../nip90/reply.js";
import type { NostrEvent } from "../nostr/event.js";
import type { JobPayer } from "./job-payer.js";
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
  readonly #replies: ReplyStream;
  readonly #payer: JobPayer | undefined;

  /** @internal */
  constructor(request: NostrEvent, provider: string, replies: ReplyStream, payer?: JobPayer) {
    this.id = request.id;
    this.request = request;
    this.provider = provider;
    this.#replies = replies;
    this.#payer = payer;
  }

  /** The millisats that the wallet has confirmed paying for it so far, with fees. */
  get paid(): number {
    return this.#payer?.paid ?? 0;
  }

  /** Yields all feedback from the start of the job, and ends with the job. It never throws: use `result` for errors. */
  feedback(): AsyncGenerator<FeedbackReply, void> {
    return this.#replies.read();
  }

  /** Resolves to the result. Rejects with a CallError, or with the reason of the call's signal. */
  result(): Promise<Result> {
    return this.#replies.outcome;
  }
}
