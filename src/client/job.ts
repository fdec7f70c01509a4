import type { FeedbackReply } from "../nip90/reply.js";
import type { NostrEvent } from "../nostr/event.js";
import type { Till } from "./till.js";
import type { Result, Transcript } from "./transcript.js";

/** A request that a relay has taken. As the input of another call, it stands for its result. */
export class Job {
  /** The id of the request. */
  readonly id: string;
  readonly request: NostrEvent;
  readonly provider: string;
  readonly #transcript: Transcript;
  readonly #till: Till;

  constructor(request: NostrEvent, provider: string, transcript: Transcript, till: Till) {
    this.id = request.id;
    this.request = request;
    this.provider = provider;
    this.#transcript = transcript;
    this.#till = till;
  }

  /** The millisats that the wallet has confirmed paying for it so far, with fees. */
  get paid(): number {
    return this.#till.paid;
  }

  /** All feedback from the start, as it comes. It ends with the job and never throws: `result` tells how that went. */
  feedback(): AsyncGenerator<FeedbackReply, void> {
    return this.#transcript.read();
  }

  /** Rejects with a CallError, or with the reason of the call's signal. */
  result(): Promise<Result> {
    return this.#transcript.outcome;
  }
}
