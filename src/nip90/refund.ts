import { DAY, toSeconds } from "../base/clock.js";
import { type EventTemplate, type Filter, type NostrEvent, type Tag, tagValue } from "../nostr/event.js";
import { FEEDBACK } from "./kinds.js";

/** The status of a claim. It is also its `t` tag, since relays can filter by that. */
const CLAIM = "refund-claim";

/** Matches every refund claim. */
export const REFUND_CLAIMS: Filter = { kinds: [FEEDBACK], "#t": [CLAIM] };

/** What a provider owes for a job that was paid for and has no result. */
export interface Owed {
  /** The amount, in millisats. */
  msats: number;
  /** False if the refund waits for the provider's operator. */
  automatic: boolean;
}

/** Says where a customer wants its refund. It counts only if the request's author has signed it. */
export interface RefundClaim {
  /** The job's id. The provider's own key in its place claims all that the provider owes the author. */
  job: string;
  provider: string;
  /** An invoice or a Lightning address, or the ciphertext of one for the provider. */
  content: string;
  encrypted: boolean;
}

export function owedTag({ msats, automatic }: Owed): Tag {
  return ["refund", String(msats), automatic ? "automatic" : "manual"];
}

export function parseOwed(tags: readonly Tag[]): Owed | undefined {
  const [, text = "", manner] = tags.find(([name]) => name === "refund") ?? [];
  return /^[1-9]\d{0,14}$/.test(text) ? { msats: Number(text), automatic: manner === "automatic" } : undefined;
}

/** The sentences that are added to an error, for customers whose clients do not read the tag. */
export function owedText({ msats, automatic }: Owed): string {
  const when = automatic ? "" : " once the operator agrees";
  return `You are owed ${msats} msats. They go${when} to where you claim them, or else to the Lightning address in your profile.`;
}

/** Returns an error's text without those sentences, to pass on to someone who is not the one that is owed. */
export function withoutOwedText(text: string): string {
  return text.replace(/ You are owed \d+ msats\. They go [^.]*\.$/, "");
}

export function refundClaimEvent({ job, provider, content, encrypted }: RefundClaim, now: number): EventTemplate {
  const tags = [["status", CLAIM], ["t", CLAIM], ["e", job], ["p", provider], ...(encrypted ? [["encrypted"]] : [])];
  return { kind: FEEDBACK, created_at: toSeconds(now), tags, content };
}

export function parseRefundClaim({ kind, tags, content }: NostrEvent): RefundClaim | undefined {
  const [job, provider] = [tagValue(tags, "e"), tagValue(tags, "p")];
  if (kind !== FEEDBACK || tagValue(tags, "status") !== CLAIM || !job || !provider) return undefined;
  return { job, provider, content, encrypted: tags.some(([name]) => name === "encrypted") };
}

/** What to ask a wallet for, to claim a refund. The invoice lasts long enough for one that waits for the operator. */
export function refundInvoiceParams(job: string, msats: number): { msats: number; description: string; ttl: number } {
  return { msats, description: `Refund of job ${job}`, ttl: 7 * DAY };
}

/** Tells the two kinds of destination apart. */
export function isLightningAddress(destination: string): boolean {
  return destination.includes("@");
}
