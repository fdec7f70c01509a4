/** How one attempt to publish ended. "refused" is for good; after "retry" the same event may yet be accepted. */
export type PublishResult =
  { status: "accepted" } | { status: "refused"; reason: string } | { status: "retry"; reason: string };

export const ACCEPTED: PublishResult = { status: "accepted" };

/** What a relay means by the text of an OK, CLOSED or NOTICE. */
export type ReasonCategory =
  "duplicate" | "auth-required" | "crowded" | "rate-limited" | "too-large" | "final" | "passing";

const MAX_REASON_LENGTH = 300;

// The first match counts. A NOTICE has no standard prefix, so some of these are relays' own words.
const CATEGORIES: [RegExp, ReasonCategory][] = [
  [/^duplicate:/, "duplicate"],
  [/^auth-required:/, "auth-required"],
  [/too many (\w+ )?(reqs|subscriptions)|maximum concurrent subscription/i, "crowded"],
  [/rate.?limit/i, "rate-limited"],
  [/too (large|big)|exceeded max size/i, "too-large"],
  [/^(invalid|blocked|restricted|pow|mute|unsupported|deleted|replaced|payment-required):/, "final"],
];

/** A relay's text, fit for a log, and without the `ERROR: ` that strfry puts before the standard prefix. */
export function toReason(value: unknown): string {
  const text = typeof value === "string" ? value.slice(0, MAX_REASON_LENGTH).replace(/^ERROR: /, "") : "";
  return text.replace(/\p{Cc}/gu, " ") || "the relay gave no reason";
}

export function categorizeReason(reason: string): ReasonCategory {
  return CATEGORIES.find(([pattern]) => pattern.test(reason))?.[1] ?? "passing";
}

/** The receipt for an OK that says no. An unknown reason is worth a retry, since giving up would lose the event. */
export function resultOfRejection(reason: string): PublishResult {
  const meaning = categorizeReason(reason);
  if (meaning === "duplicate") return ACCEPTED;
  const final = meaning === "final" || meaning === "too-large" || meaning === "auth-required";
  return { status: final ? "refused" : "retry", reason };
}

/** The size of a message as a relay counts it. */
export function byteLength(text: string): number {
  return new TextEncoder().encode(text).length;
}
