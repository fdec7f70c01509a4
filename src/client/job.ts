import type { FeedbackReply, ResultReply } from "../nip90/reply.js";
import type { NostrEvent } from "../nostr/event.js";
import type { Transcript } from "./transcript.js";

/** A request that a relay has taken. As the input of another call, it stands for its result. */
export class Job {
  /** The id of the request. */
  readonly id: string;
  readonly request: NostrEvent;
  readonly provider: string;
  readonly #transcript: Transcript;

  constructor(request: NostrEvent, provider: string, transcript: Transcript) {
    this.id = request.id;
    this.request = request;
    this.provider = provider;
    this.#transcript = transcript;
  }

  /** All feedback from the start, as it comes. It ends with the job and never throws: `result` tells how that went. */
  feedback(): AsyncGenerator<FeedbackReply, void> {
    return this.#transcript.read();
  }

  /** Rejects with a CallError, with the reason of the call's signal, or with what `pay` threw. */
  result(): Promise<ResultReply> {
    return this.#transcript.outcome;
  }
}
