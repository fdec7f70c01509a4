import { SECOND } from "../../base/clock.js";
import { isStoredCall } from "../../contextvm/stored-call.js";
import { fileResult, fileTags, uploadsOf } from "../../nip90/files.js";
import { isReference } from "../../nip90/job.js";
import { FEEDBACK } from "../../nip90/kinds.js";
import { type Owed, parseOwed } from "../../nip90/refund.js";
import { feedbackEvent, type ReplyContext, resultEvent } from "../../nip90/reply-events.js";
import { type ParsedRequest, parseRequest } from "../../nip90/request.js";
import { type EventTemplate, type HashedEvent, type NostrEvent, tagValue } from "../../nostr/event.js";
import { cacheJson } from "../../nostr/event-json.js";
import { schemeOf } from "../../nostr/scheme.js";
import type { OutboxMessage } from "../../outbox/outbox.js";
import type { JobAccount, JobRecord } from "../../store/tables/job-record.js";
import type { OutcomeEvent, StoredJob } from "../../store/tables/job-table.js";
import type { Keyring } from "../routing/keyring.js";
import { decryptRelayUrl } from "../routing/relay-url-cipher.js";
import type { ReplyRelays } from "../routing/reply-relays.js";
import type { CallCodec } from "./call-codec.js";
import { type OutgoingReply, publishedAccount } from "./outgoing-reply.js";
import { owedFor } from "./owed.js";
import { retriedAt } from "./timeline.js";

/** Keeps an invoice's event small, whatever its request names. */
const MAX_PUBLISHED_URL_LENGTH = 256;
const URGENT_STATUSES = new Set(["error", "payment-required", "refund-owed"]);

/** Converts between a job's plain text, which exists only in memory, and the events that are stored and published. */
export class JobCodec {
  readonly #keyring: Keyring;
  readonly #relays: ReplyRelays;
  readonly #calls: CallCodec;

  constructor(keyring: Keyring, relays: ReplyRelays, calls: CallCodec) {
    this.#calls = calls;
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

  /** Builds a reply's events, as a message for the outbox. There is none if the customer's protocol has no such reply. */
  encodeReply(request: ParsedRequest, reply: OutgoingReply): OutboxMessage | undefined {
    const { event } = request;
    const { result, feedback, record, now } = reply;
    const events = isStoredCall(event) ? this.#calls.encodeReply(event, reply) : this.#nip90Events(request, reply);
    if (events.length === 0) return undefined;
    const urgent = result !== undefined || URGENT_STATUSES.has(feedback.status);
    // An interim result is no outcome, so nothing depends on its delivery.
    const madeAt = feedback.status === "success" ? now - (record.clockLead ?? 0) : undefined;
    return this.#message(request, record, events as OutboxMessage["events"], urgent ? "outcome" : "progress", madeAt);
  }

  /** Builds the message that confirms a payment. NIP-90 has none. */
  encodePayment(job: StoredJob, msats: number, now: number): OutboxMessage | undefined {
    const { event, record } = job;
    if (!isStoredCall(event)) return undefined;
    const accepted = this.#calls.encodePayment(event, msats, record.account?.paid ?? 0, now - (record.clockLead ?? 0));
    return this.#message(this.decodeRequest(job), record, [accepted], "outcome");
  }

  /** Returns what is stored of the message that ends a job. For a call, that is what a NIP-90 reply would hold. */
  answerIn(request: ParsedRequest, { result, file, feedback }: OutgoingReply, message: OutboxMessage): OutcomeEvent {
    const [{ id, content, tags }] = message.events;
    if (!isStoredCall(request.event)) return { id, content, tags: file ? fileTags(tags) : undefined };
    const text = result ?? feedback.text ?? "";
    const answer = file ? fileResult(text, request.job.encrypted) : { content: text, tags: undefined };
    return { id, content: this.encrypt(request, answer.content), tags: answer.tags };
  }

  #nip90Events(
    request: ParsedRequest,
    { result, file, feedback, record, now, invoice, owed }: OutgoingReply,
  ): HashedEvent[] {
    const { pool } = this.#keyring;
    // A result's event has no room to spare, and its invoice is repeated in feedback.
    const relays = invoice && result === undefined ? this.#customerRelays(request, record) : undefined;
    const context: ReplyContext = {
      request,
      node: record.takenBy,
      owed: owed ?? owedFor(record),
      encrypt: (text) => this.encrypt(request, text),
      account:
        invoice && pool.encrypt(pool.pubkey, JSON.stringify({ ...publishedAccount(record, invoice), relays }), "nip44"),
      now: now - (record.clockLead ?? 0),
      invoice,
    };
    const identity = this.#keyring.withPubkey(request.job.provider);
    // The outbox signs the pool's events when it sends them. A service's are signed now, because the process that sends
    // them might not have derived that key.
    const finalize = (event: EventTemplate): HashedEvent =>
      identity === this.#keyring.pool ? identity.hash(cacheJson(event)) : identity.sign(cacheJson(event));
    const status = finalize(feedbackEvent(context, feedback));
    if (result === undefined) return [status];
    return [finalize(resultEvent(context, result, { file, interim: feedback.status === "partial" })), status];
  }

  /** Builds the message that sends an outcome or an invoice of ours again, as a relay has returned it. */
  encodeResend(request: ParsedRequest, record: JobRecord, event: NostrEvent): OutboxMessage | undefined {
    // For a call, the relays have only a receipt, and not the reply.
    if (isStoredCall(request.event)) return undefined;
    const madeAt = event.kind === FEEDBACK ? undefined : event.created_at * SECOND;
    return this.#message(request, record, [event], "outcome", madeAt);
  }

  /** Returns the account that one of our events carries along with its invoice. */
  accountIn(event: NostrEvent): JobAccount | undefined {
    const published = this.#publishedIn(event);
    delete published?.relays;
    return published;
  }

  /** Returns the URLs of the relays that a job's customer reads, as far as one of our invoices names them. */
  relaysIn(event: NostrEvent): string[] {
    return (this.#publishedIn(event)?.relays ?? []).map((url) => decryptRelayUrl(this.#keyring.pool, url));
  }

  #publishedIn({ tags }: NostrEvent): (JobAccount & { relays?: string[] }) | undefined {
    const { pool } = this.#keyring;
    const ciphertext = tagValue(tags, "account");
    return ciphertext ? JSON.parse(pool.decrypt(pool.pubkey, ciphertext)) : undefined;
  }

  /** A restored pool may no longer find the request that names these. There are none if they are not known. */
  #customerRelays(request: ParsedRequest, record: JobRecord): string[] {
    const isKnown = record.source || this.#relays.namedIn(request).length > 0;
    const relays = isKnown ? this.#relays.routeOf(request, record).customerRelays : [];
    return relays.filter((url) => url.length <= MAX_PUBLISHED_URL_LENGTH);
  }

  /** Returns what one of our errors has told its customer is owed. */
  owedIn({ pubkey, tags, content }: NostrEvent): Owed | undefined {
    if (tagValue(tags, "encrypted") === undefined) return parseOwed(tags);
    try {
      return parseOwed(JSON.parse(this.#keyring.withPubkey(pubkey).decrypt(tagValue(tags, "p") ?? "", content)));
    } catch {
      // A node can have the pool sign an event with any content.
      return undefined;
    }
  }

  /** `madeAt` is given if the first event is the job's final result. */
  #message(
    request: ParsedRequest,
    record: JobRecord,
    events: OutboxMessage["events"],
    priority: OutboxMessage["priority"],
    madeAt?: number,
  ): OutboxMessage {
    const { receivedAt, account } = record;
    const { destinations, customerRelays } = this.#relays.routeOf(request, record);
    if (madeAt === undefined) return { events, destinations, priority };
    const result = {
      job: request.job.id,
      duration: Math.max(0, madeAt - (retriedAt(record) ?? receivedAt)),
      billed: Boolean(account?.billed),
      customerRelays,
    };
    // A call is ephemeral, so its client may also read a relay on which we missed it. It must not find the result there
    // and, if the result counts as undelivered, the error on another.
    return { events, destinations: isStoredCall(request.event) ? customerRelays : destinations, priority, result };
  }
}
