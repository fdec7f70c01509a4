import { toSeconds } from "../base/clock.js";
import { type EventTemplate, isHex32, type NostrEvent, tagValues } from "../nostr/event.js";
import { DELETION, isRequestKind } from "./kinds.js";

/** Builds the NIP-09 deletion that cancels a request. */
export function cancellationEvent({ id, kind }: NostrEvent, now: number): EventTemplate {
  const tags = [
    ["e", id],
    ["k", String(kind)],
  ];
  return { kind: DELETION, created_at: toSeconds(now), tags, content: "" };
}

/**
 * Returns the ids in a NIP-09 deletion that may be job requests. Many clients omit the `k` tags, so without them every
 * id counts.
 */
export function cancelledIds({ tags }: NostrEvent): string[] {
  const kinds = tagValues(tags, "k");
  if (kinds.length > 0 && !kinds.some((kind) => isRequestKind(Number(kind)))) return [];
  return [...new Set(tagValues(tags, "e").filter(isHex32))];
}
