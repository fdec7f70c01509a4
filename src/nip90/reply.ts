import { SECOND } from "../base/clock.js";
import { parseJson } from "../base/json.js";
import type { FileLink } from "../files/link.js";
import { isTags, type NostrEvent, type Tag, tagValue } from "../nostr/event.js";
import { fileOfResult } from "./files.js";
import type { Amount } from "./job.js";
import { FEEDBACK } from "./kinds.js";
import { type Owed, parseOwed } from "./refund.js";

/** Matches a NIP-04 ciphertext, or a NIP-44 one, whose first byte is its version, 2. */
const CIPHERTEXT = /^(?:[A-Za-z0-9+/=]+\?iv=[A-Za-z0-9+/=]+|A[g-v][A-Za-z0-9+/]{128}[A-Za-z0-9+/=]+)$/;

/** A provider's request for payment. Nothing has checked yet that the invoice is for this amount. */
export interface Charge extends Amount {
  /** The Lightning invoice, if the provider sent one. */
  bolt11?: string;
}

/** What feedback and results have in common. */
interface ReplyBase {
  /** The id of the event. */
  id: string;
  /** The public key that signed the event. */
  provider: string;
  /** The node that sent it, if the provider is a pool. */
  node?: string;
  /** When it was sent, in milliseconds since the Unix epoch, by the provider's clock. */
  timestamp: number;
  /** The payment that it asks for, if any. */
  charge?: Charge;
}

/**
 * A provider's feedback on a job (kind 7000): progress, a log line, a partial result, a request for payment or an
 * error.
 */
export interface FeedbackReply extends ReplyBase {
  /** Tells feedback from a result. */
  type: "feedback";
  /**
   * `processing`, `partial`, `payment-required`, `success`, `error`, or a status of the provider's own, such as `log`.
   */
  status: string;
  /** The detail of the status, or the content of a partial result. */
  text: string;
  /** Its position among the job's feedback, if the provider numbers it. */
  sequence?: number;
  /** On the error of a paid job, what the provider says that it owes. */
  owed?: Owed;
}

export interface ResultReply extends ReplyBase {
  type: "result";
  content: string;
  /**
   * Set if `content` is the URL of the result.
   * @internal
   */
  link?: FileLink;
}

export type JobReply = FeedbackReply | ResultReply;

/** Decrypts what the reply's author encrypted for the customer, with NIP-04 or NIP-44. */
export type Decrypt = (ciphertext: string) => string | Promise<string>;

/**
 * Parses a feedback or result event. Pass `decrypt` if the request was encrypted. Nothing else here throws.
 *
 * Whether to decrypt is decided by the shape of the content, not by the `encrypted` tag: some providers put that tag on
 * clear text, and some never send it.
 */
export async function parseReply(event: NostrEvent, decrypt?: Decrypt): Promise<JobReply> {
  const encrypted = decrypt && CIPHERTEXT.test(event.content);
  const content = encrypted ? await decrypt(event.content) : event.content;
  if (event.kind !== FEEDBACK) {
    const link = fileOfResult(event.tags, content);
    return { type: "result", ...commonFields(event, event.tags), content, ...(link && { link }) };
  }

  const decryptedTags = encrypted ? tagsIn(content) : undefined;
  const tags = [...(decryptedTags ?? []), ...event.tags];
  const [, statusText = "", detail = ""] = tags.find(([name, value]) => name === "status" && value) ?? [];
  const status = statusText.trim().toLowerCase();
  const body = decryptedTags ? (tagValue(decryptedTags, "content") ?? "") : content;
  return {
    type: "feedback",
    ...commonFields(event, tags),
    status,
    text: status === "partial" ? body || detail : detail || body,
    sequence: wholeNumber(tagValue(tags, "sequence")),
    owed: parseOwed(tags),
  };
}

function commonFields({ id, pubkey, created_at }: NostrEvent, tags: Tag[]): ReplyBase {
  return { id, provider: pubkey, node: tagValue(tags, "d"), timestamp: created_at * SECOND, charge: chargeOf(tags) };
}

function chargeOf(tags: Tag[]): Charge | undefined {
  const [, text, bolt11, currency, protocol] = tags.find(([name, value]) => name === "amount" && value) ?? [];
  const amount = wholeNumber(text);
  if (!amount) return undefined;
  return { amount, currency: currency || "bitcoin", protocol: protocol || "lightning", bolt11: bolt11 || undefined };
}

/**
 * Returns the tags in a decrypted content. A partial result may also be a JSON list of lists, so a `status` or `amount`
 * tag is required.
 */
function tagsIn(content: string): Tag[] | undefined {
  const tags = parseJson(content);
  return isTags(tags) && (tagValue(tags, "status") ?? tagValue(tags, "amount")) ? tags : undefined;
}

function wholeNumber(text = ""): number | undefined {
  return /^\d+$/.test(text) && Number.isSafeInteger(Number(text)) ? Number(text) : undefined;
}
