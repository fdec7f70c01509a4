import type { EventTemplate, NostrEvent, UnsignedEvent } from "nostr-tools/core";

export type { Filter } from "nostr-tools/filter";
export type { EventTemplate, NostrEvent, UnsignedEvent };

export type Tag = string[];

/** An event whose id is fixed. Signing it twice gives the same event. */
export type HashedEvent = UnsignedEvent & { id: string };

export function isHex32(value: unknown): value is string {
  return typeof value === "string" && /^[0-9a-f]{64}$/.test(value);
}

export function isTags(value: unknown): value is Tag[] {
  return Array.isArray(value) && value.every((tag) => Array.isArray(tag) && tag.every((v) => typeof v === "string"));
}

/** The NIP-01 fields of a value that has the shape of an event, and nothing else of it. Checks no signature. */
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

/** The first values of the tags with this name, less the empty ones. */
export function tagValues(tags: readonly Tag[], name: string): string[] {
  return tags.flatMap(([key, value]) => (key === name && value ? [value] : []));
}

export function tagValue(tags: readonly Tag[], name: string): string | undefined {
  return tags.find(([key, value]) => key === name && value)?.[1];
}

type Dated = Pick<NostrEvent, "id" | "created_at">;

/** NIP-01's order, both for answers and for which version to keep: the newest first, then the lowest id. */
export function newestFirst(a: Dated, b: Dated): number {
  return b.created_at - a.created_at || (a.id < b.id ? -1 : 1);
}

/** NIP-40: when the event expires, in seconds. */
export function expirationOf(tags: readonly Tag[]): number | undefined {
  const seconds = Math.floor(Number(tagValue(tags, "expiration")));
  return seconds > 0 && Number.isSafeInteger(seconds) ? seconds : undefined;
}
