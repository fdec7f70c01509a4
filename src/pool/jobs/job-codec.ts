import { isReference } from "../../nip90/job.js";
import { type FeedbackDraft, feedbackEvent, type ReplyContext, resultEvent } from "../../nip90/reply-events.js";
import { type ParsedRequest, parseRequest } from "../../nip90/request.js";
import type { EventTemplate, HashedEvent } from "../../nostr/event.js";
import { schemeOf } from "../../nostr/scheme.js";
import type { OutboxMessage } from "../../outbox/outbox.js";
import type { StoredJob } from "../../store/tables/job-table.js";
import type { Keyring } from "../routing/keyring.js";
import type { ReplyRelays } from "../routing/reply-relays.js";

export interface OutgoingReply {
  result?: string;
  feedback: FeedbackDraft;
  invoice?: ReplyContext["invoice"];
  node?: string;
  now: number;
}

/** The border between a job's plain text, which lives only in memory, and what is stored or published. */
export class JobCodec {
  readonly #keyring: Keyring;
  readonly #relays: ReplyRelays;

  constructor(keyring: Keyring, relays: ReplyRelays) {
    this.#keyring = keyring;
    this.#relays = relays;
  }

  /** A stored job's request, with its inputs filled in if they have been resolved. */
  decodeRequest({ event, record, inputs }: StoredJob): ParsedRequest {
    const request = parseRequest(event, this.#keyring.of(record.service), record.expiresAt);
    // A job that is paid for outlives its request's own expiration.
    request.job.expiration = record.expiresAt;
    if (inputs === undefined) return request;
    const values: string[] = JSON.parse(this.decrypt(request, inputs));
    for (const [index, input] of request.job.input.filter(isReference).entries()) input.data = values[index] ?? "";
    return request;
  }

  /** A text that belongs to a request, as secret as the request is, and in the same scheme. */
  encrypt({ event, job }: ParsedRequest, text: string): string {
    return job.encrypted
      ? this.#keyring.withPubkey(job.provider).encrypt(event.pubkey, text, schemeOf(event.content))
      : text;
  }

  decrypt({ event, job }: ParsedRequest, text: string): string {
    return job.encrypted ? this.#keyring.withPubkey(job.provider).decrypt(event.pubkey, text) : text;
  }

  encodeReply(request: ParsedRequest, { result, feedback, ...rest }: OutgoingReply): OutboxMessage {
    const answerer: ReplyContext = { request, encrypt: (text) => this.encrypt(request, text), ...rest };
    const identity = this.#keyring.withPubkey(request.job.provider);
    // The outbox signs on the way out, but in another process it might not know a service's key.
    const fix = (event: EventTemplate): HashedEvent =>
      identity === this.#keyring.pool ? identity.hash(event) : identity.sign(event);
    const status = fix(feedbackEvent(answerer, feedback));
    const destinations = this.#relays.destinationsOf(request);
    if (result === undefined) {
      const awaited = feedback.status === "error" || feedback.status === "payment-required";
      return { events: [status], destinations, priority: awaited ? "outcome" : "progress" };
    }
    const events: OutboxMessage["events"] = [fix(resultEvent(answerer, result)), status];
    // An interim result that no relay takes must not be replaced by an error, since the outcome is still to come.
    const job = feedback.status === "success" ? request.job.id : undefined;
    return { events, destinations, priority: "outcome", job };
  }
}
