import { uploadsOf } from "../../nip90/files.js";
import { isReference } from "../../nip90/job.js";
import { type FeedbackDraft, feedbackEvent, type ReplyContext, resultEvent } from "../../nip90/reply-events.js";
import { type ParsedRequest, parseRequest } from "../../nip90/request.js";
import type { EventTemplate, HashedEvent } from "../../nostr/event.js";
import { schemeOf } from "../../nostr/scheme.js";
import type { OutboxMessage } from "../../outbox/outbox.js";
import type { JobRecord } from "../../store/tables/job-record.js";
import type { StoredJob } from "../../store/tables/job-table.js";
import type { Keyring } from "../routing/keyring.js";
import type { ReplyRelays } from "../routing/reply-relays.js";

/** What to tell a customer: feedback, and perhaps a result to send before it. */
export interface OutgoingReply {
  result?: string;
  /** Whether `result` is the link of a file. */
  file?: boolean;
  feedback: FeedbackDraft;
  invoice?: ReplyContext["invoice"];
  /** The job's record after the change that the reply tells of. */
  record: JobRecord;
  now: number;
}

/** Converts between a job's plain text, which exists only in memory, and the events that are stored and published. */
export class JobCodec {
  readonly #keyring: Keyring;
  readonly #relays: ReplyRelays;

  constructor(keyring: Keyring, relays: ReplyRelays) {
    this.#keyring = keyring;
    this.#relays = relays;
  }

  /** Parses and decrypts a stored job's request. Inputs that have been resolved are filled in. */
  decodeRequest({ event, record, inputs }: StoredJob): ParsedRequest {
    const request = parseRequest(event, this.#keyring.of(record.service), record.expiresAt);
    // The record decides, because a paid job outlives the expiration in its request.
    request.job.expiration = record.expiresAt;
    if (inputs === undefined) return request;
    const values: string[] = JSON.parse(this.decrypt(request, inputs));
    for (const input of request.job.input.filter(isReference)) input.data = values.shift() ?? "";
    for (const { restore } of uploadsOf(request.job)) restore?.(values.shift() ?? "");
    return request;
  }

  /**
   * Encrypts a text for the customer in the request's scheme. If the request was not encrypted, neither is the text.
   */
  encrypt({ event, job }: ParsedRequest, text: string): string {
    return job.encrypted
      ? this.#keyring.withPubkey(job.provider).encrypt(event.pubkey, text, schemeOf(event.content))
      : text;
  }

  decrypt({ event, job }: ParsedRequest, text: string): string {
    return job.encrypted ? this.#keyring.withPubkey(job.provider).decrypt(event.pubkey, text) : text;
  }

  /** Builds a reply's events, as a message for the outbox. */
  encodeReply(request: ParsedRequest, { result, file, feedback, record, ...rest }: OutgoingReply): OutboxMessage {
    const context: ReplyContext = {
      request,
      node: record.takenBy,
      encrypt: (text) => this.encrypt(request, text),
      ...rest,
    };
    const identity = this.#keyring.withPubkey(request.job.provider);
    // The outbox signs the pool's events when it sends them. A service's are signed now, because the process that sends
    // them might not have derived that key.
    const finalize = (event: EventTemplate): HashedEvent =>
      identity === this.#keyring.pool ? identity.hash(event) : identity.sign(event);
    const status = finalize(feedbackEvent(context, feedback));
    const { destinations, customerRelays } = this.#relays.routeOf(request, record.source);
    if (result === undefined) {
      const urgent = feedback.status === "error" || feedback.status === "payment-required";
      return { events: [status], destinations, priority: urgent ? "outcome" : "progress" };
    }
    const events: OutboxMessage["events"] = [finalize(resultEvent(context, result, file)), status];
    // An interim result is no outcome, so nothing depends on its delivery.
    if (feedback.status !== "success") return { events, destinations, priority: "outcome" };
    const { receivedAt, account } = record;
    const delivery = { job: request.job.id, receivedAt, billed: Boolean(account?.billed), customerRelays };
    return { events, destinations, priority: "outcome", result: delivery };
  }
}
