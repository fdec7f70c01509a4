import { isAddressableKind, isReplaceableKind } from "nostr-tools/kinds";
import { expirationOf, type NostrEvent, type Tag } from "../nostr/event.js";

/** An event as the relay stores it: its JSON, ready to send, and the fields that filters can match. */
export interface StoredEvent extends Pick<NostrEvent, "id" | "pubkey" | "kind" | "created_at"> {
  json: string;
  bytes: number;
  /** The single-letter tags, each with only its first value. */
  tags: Tag[];
  expiration: number;
  /** The address that all versions of a replaceable or addressable event share, in the form of an `a` tag. */
  address: string | undefined;
}

export function toStoredEvent(event: NostrEvent): StoredEvent {
  const { id, pubkey, kind, created_at } = event;
  const json = JSON.stringify(event);
  const tags = event.tags.filter((tag) => tag.length > 1 && tag[0]?.length === 1).map((tag) => tag.slice(0, 2));
  const expiration = expirationOf(event.tags) ?? Infinity;
  const address = addressOf(event);
  return { id, pubkey, kind, created_at, json, bytes: Buffer.byteLength(json), tags, expiration, address };
}

function addressOf({ kind, pubkey, tags }: NostrEvent): string | undefined {
  if (isReplaceableKind(kind)) return `${kind}:${pubkey}:`;
  if (isAddressableKind(kind)) return `${kind}:${pubkey}:${tags.find(([name]) => name === "d")?.[1] ?? ""}`;
  return undefined;
}
