import { SECOND } from "../../base/clock.js";
import { uploadsOf } from "../../nip90/files.js";
import { isReference } from "../../nip90/job.js";
import { FEEDBACK } from "../../nip90/kinds.js";
import { type FeedbackDraft, feedbackEvent, type ReplyContext, resultEvent } from "../../nip90/reply-events.js";
import { type ParsedRequest, parseRequest } from "../../nip90/request.js";
import { type EventTemplate, type HashedEvent, type NostrEvent, tagValue } from "../../nostr/event.js";
import { schemeOf } from "../../nostr/scheme.js";
import type { OutboxMessage } from "../../outbox/outbox.js";
import type { JobAccount, JobRecord } from "../../store/tables/job-record.js";
import type { StoredJob } from "../../store/tables/job-table.js";
import type { Keyring } from "../routing/keyring.js";
import type { ReplyRelays } from "../routing/reply-relays.js";
import { owedFor } from "./owed.js";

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
  encodeReply(request: ParsedRequest, { result, file, feedback, record, now, ...rest }: OutgoingReply): OutboxMessage {
    const { pool } = this.#keyring;
    const context: ReplyContext = {
      request,
      node: record.takenBy,
      owed: owedFor(record),
      encrypt: (text) => this.encrypt(request, text),
      account: rest.invoice && pool.encrypt(pool.pubkey, JSON.stringify(record.account), "nip44"),
      now: now - (record.clockLead ?? 0),
      ...rest,
    };
    const identity = this.#keyring.withPubkey(request.job.provider);
    // The outbox signs the pool's events when it sends them. A service's are signed now, because the process that sends
    // them might not have derived that key.
    const finalize = (event: EventTemplate): HashedEvent =>
      identity === this.#keyring.pool ? identity.hash(event) : identity.sign(event);
    const status = finalize(feedbackEvent(context, feedback));
    if (result === undefined) {
      const urgent = feedback.status === "error" || feedback.status === "payment-required";
      return this.#message(request, record, [status], urgent ? "outcome" : "progress");
    }
    // An interim result is no outcome, so nothing depends on its delivery.
    const madeAt = feedback.status === "success" ? context.now : undefined;
    return this.#message(request, record, [finalize(resultEvent(context, result, file)), status], "outcome", madeAt);
  }

  /** Builds the message that sends an outcome or an invoice of ours again, as a relay has returned it. */
  encodeResend(request: ParsedRequest, record: JobRecord, event: NostrEvent): OutboxMessage {
    const madeAt = event.kind === FEEDBACK ? undefined : event.created_at * SECOND;
    return this.#message(request, record, [event], "outcome", madeAt);
  }

  /** Returns the account that one of our events carries along with its invoice. */
  accountIn({ tags }: NostrEvent): JobAccount | undefined {
    const { pool } = this.#keyring;
    const ciphertext = tagValue(tags, "account");
    return ciphertext ? JSON.parse(pool.decrypt(pool.pubkey, ciphertext)) : undefined;
  }

  /** `madeAt` is given if the first event is the job's final result. */
  #message(
    request: ParsedRequest,
    { source, receivedAt, account }: JobRecord,
    events: OutboxMessage["events"],
    priority: OutboxMessage["priority"],
    madeAt?: number,
  ): OutboxMessage {
    const { destinations, customerRelays } = this.#relays.routeOf(request, source);
    if (madeAt === undefined) return { events, destinations, priority };
    const result = {
      job: request.job.id,
      duration: Math.max(0, madeAt - receivedAt),
      billed: Boolean(account?.billed),
      customerRelays,
    };
    return { events, destinations, priority, result };
  }
}
