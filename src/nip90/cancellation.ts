import { isHex32, type NostrEvent, tagValues } from "../nostr/event.js";
import { isRequestKind } from "./kinds.js";

/**
 * Returns the ids in a NIP-09 deletion that may be job requests. Many clients omit the `k` tags, so without them every
 * id counts.
 */
export function cancelledIds({ tags }: NostrEvent): string[] {
  const kinds = tagValues(tags, "k");
  if (kinds.length > 0 && !kinds.some((kind) => isRequestKind(Number(kind)))) return [];
  return [...new Set(tagValues(tags, "e").filter(isHex32))];
}
