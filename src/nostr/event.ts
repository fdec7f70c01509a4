import type { EventTemplate, NostrEvent, UnsignedEvent } from "nostr-tools/core";

export type { Filter } from "nostr-tools/filter";
export type { EventTemplate, NostrEvent, UnsignedEvent };

export type Tag = string[];

/** An event that has its id but no signature yet. However often it is signed, relays see the same event. */
export type HashedEvent = UnsignedEvent & { id: string };

export function isHex32(value: unknown): value is string {
  return typeof value === "string" && /^[0-9a-f]{64}$/.test(value);
}

export function isTags(value: unknown): value is Tag[] {
  return Array.isArray(value) && value.every((tag) => Array.isArray(tag) && tag.every((v) => typeof v === "string"));
}

/**
 * Returns only the NIP-01 fields of a value, or undefined if it is not a well-formed event. It does not check the
 * signature.
 */
export function toEvent(value: unknown): NostrEvent | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  const { id, pubkey, created_at, kind, tags, content, sig } = value as NostrEvent;
  const wellFormed =
    isHex32(id) &&
    isHex32(pubkey) &&
    Number.isSafeInteger(created_at) &&
    Number.isInteger(kind) &&
    kind >= 0 &&
    kind <= 65_535 &&
    isTags(tags) &&
    typeof content === "string" &&
    typeof sig === "string" &&
    /^[0-9a-f]{128}$/.test(sig);
  return wellFormed ? { id, pubkey, created_at, kind, tags, content, sig } : undefined;
}

/** Returns the first value of each tag with this name, skipping empty values. */
export function tagValues(tags: readonly Tag[], name: string): string[] {
  return tags.flatMap(([key, value]) => (key === name && value ? [value] : []));
}

export function tagValue(tags: readonly Tag[], name: string): string | undefined {
  return tags.find(([key, value]) => key === name && value)?.[1];
}

type Dated = Pick<NostrEvent, "id" | "created_at">;

/**
 * Sorts the newest first, then by lowest id. NIP-01 uses this order for query results and to pick a replaceable event's
 * version.
 */
export function newestFirst(a: Dated, b: Dated): number {
  return b.created_at - a.created_at || (a.id < b.id ? -1 : 1);
}

/** Returns the time in the NIP-40 `expiration` tag, in seconds. */
export function expirationOf(tags: readonly Tag[]): number | undefined {
  const seconds = Math.floor(Number(tagValue(tags, "expiration")));
  return seconds > 0 && Number.isSafeInteger(seconds) ? seconds : undefined;
}
