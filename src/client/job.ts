import type { FeedbackReply } from "../nip90/reply.js";
import type { NostrEvent } from "../nostr/event.js";
import type { JobPayer } from "./job-payer.js";
import type { ReplyStream, Result } from "./reply-stream.js";

/** A request that a relay has taken. As the input of another call, it stands for its result. */
export class Job {
  /** The id of the request. */
  readonly id: string;
  readonly request: NostrEvent;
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

  /** All feedback from the start, as it comes. It ends with the job and never throws: `result` tells how that went. */
  feedback(): AsyncGenerator<FeedbackReply, void> {
    return this.#replies.read();
  }

  /** Rejects with a CallError, or with the reason of the call's signal. */
  result(): Promise<Result> {
    return this.#replies.outcome;
  }
}
