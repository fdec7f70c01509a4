import { SECOND } from "../base/clock.js";
import { parseJson } from "../base/json.js";
import { isTags, type NostrEvent, type Tag, tagValue } from "../nostr/event.js";
import type { Amount } from "./job.js";
import { FEEDBACK } from "./kinds.js";

/** The shapes of NIP-04 and of NIP-44, whose first byte is its version, 2. */
const CIPHERTEXT = /^(?:[A-Za-z0-9+/=]+\?iv=[A-Za-z0-9+/=]+|A[g-v][A-Za-z0-9+/]{128}[A-Za-z0-9+/=]+)$/;

/** What a provider asks to be paid. Nothing has checked that the invoice is for this amount. */
export interface Charge extends Amount {
  bolt11?: string;
}

interface ReplyBase {
  /** The id of the event. */
  id: string;
  provider: string;
  /** The node of the provider's pool that sent it. */
  node?: string;
  /** In milliseconds, by the provider's clock. */
  timestamp: number;
  charge?: Charge;
}

export interface FeedbackReply extends ReplyBase {
  type: "feedback";
  /** `processing`, `partial`, `payment-required`, `success`, `error`, or a word of the provider's own, such as `log`. */
  status: string;
  /** The detail of the status, or the content of a partial result. */
  text: string;
  /** Its place among the job's feedback, where the provider numbers it. */
  sequence?: number;
}

export interface ResultReply extends ReplyBase {
  type: "result";
  content: string;
}

export type JobReply = FeedbackReply | ResultReply;

/** Opens what the reply's author encrypted for the customer, by NIP-04 or NIP-44. */
export type Decrypt = (ciphertext: string) => string | Promise<string>;

/**
 * Reads a feedback or result event. Give `decrypt` if the request was encrypted; its throw is the only one here.
 * The content's shape decides whether it is used: some providers mark a clear text as encrypted, and some mark nothing.
 */
export async function parseReply(event: NostrEvent, decrypt?: Decrypt): Promise<JobReply> {
  const encrypted = decrypt && CIPHERTEXT.test(event.content);
  const content = encrypted ? await decrypt(event.content) : event.content;
  if (event.kind !== FEEDBACK) return { type: "result", ...commonFields(event, event.tags), content };

  const hidden = encrypted ? tagsIn(content) : undefined;
  const tags = [...(hidden ?? []), ...event.tags];
  const [, word = "", detail = ""] = tags.find(([name, value]) => name === "status" && value) ?? [];
  const status = word.trim().toLowerCase();
  const body = hidden ? (tagValue(hidden, "content") ?? "") : content;
  return {
    type: "feedback",
    ...commonFields(event, tags),
    status,
    text: status === "partial" ? body || detail : detail || body,
    sequence: wholeNumber(tagValue(tags, "sequence")),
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

/** The tags in an encrypted content. A partial result may be a list of lists too, but has no status among them. */
function tagsIn(content: string): Tag[] | undefined {
  const tags = parseJson(content);
  return isTags(tags) && (tagValue(tags, "status") ?? tagValue(tags, "amount")) ? tags : undefined;
}

function wholeNumber(text = ""): number | undefined {
  return /^\d+$/.test(text) && Number.isSafeInteger(Number(text)) ? Number(text) : undefined;
}
