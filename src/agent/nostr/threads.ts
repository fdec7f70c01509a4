import { isAddressableKind, isReplaceableKind } from "nostr-tools/kinds";
import { parse } from "nostr-tools/nip10";
import { type HashedEvent, isHex32, type Tag, tagValue, tagValues } from "../../nostr/event.js";
import { COMMENT, NOTE } from "../core/kinds.js";
import type { EventDraft } from "./agent-network.js";

/** The NIP-32 namespace of attestations and of labelled comments. */
export const LABEL_NAMESPACE = "openagents";

/** The NIP-32 tags that give an event a label in this project's namespace. */
export function labelTags(label: string): Tag[] {
  return [
    ["L", LABEL_NAMESPACE],
    ["l", label, LABEL_NAMESPACE],
  ];
}

export function hasLabel({ tags }: HashedEvent, label: string): boolean {
  return tags.some(([name, value, namespace]) => name === "l" && value === label && namespace === LABEL_NAMESPACE);
}

/** The address of a replaceable or addressable event. Other events have none. */
export function addressOf({ kind, pubkey, tags }: HashedEvent): string | undefined {
  if (isReplaceableKind(kind)) return `${kind}:${pubkey}:`;
  return isAddressableKind(kind) ? `${kind}:${pubkey}:${tagValue(tags, "d") ?? ""}` : undefined;
}

/** The id of the event that a note (NIP-10) or a comment (NIP-22) answers. */
export function parentOf(event: HashedEvent): string | undefined {
  const id = event.kind === NOTE ? parse(event).reply?.id : tagValue(event.tags, "e");
  return isHex32(id) ? id : undefined;
}

/** The id of the event at the root of this event's thread, which may be the event itself. */
export function rootOf(event: HashedEvent): string {
  const { kind, tags } = event;
  const id = kind === NOTE ? parse(event).root?.id : kind === COMMENT && (tagValue(tags, "E") ?? parentOf(event));
  return isHex32(id) ? id : event.id;
}

/** The keys that a comment mentions. The `p` tag that NIP-22 requires for the parent's author is not a mention. */
export function mentionsOf({ tags }: HashedEvent): string[] {
  const keys = tagValues(tags, "p");
  const author = keys.indexOf(tags.find(([name]) => name === "e")?.[3] || (tagValue(tags, "P") ?? ""));
  return keys.filter((_, index) => index !== author);
}

/**
 * Drafts a reply: a note (NIP-10) to a note, and a comment (NIP-22) to anything else. `relay` is a hint to the parent.
 */
export function replyTo(parent: HashedEvent, content: string, relay: string): EventDraft {
  const { id, pubkey, kind, tags } = parent;
  if (kind === NOTE) {
    const root = rootOf(parent);
    const above = root === id ? [] : [["e", root, "", "root"]];
    const people = [...new Set([pubkey, ...tagValues(tags, "p").filter(isHex32)])].map((key) => ["p", key]);
    return { kind, content, tags: [...above, ["e", id, relay, root === id ? "root" : "reply", pubkey], ...people] };
  }
  const address = addressOf(parent);
  const root =
    kind === COMMENT
      ? tags.filter(([name = ""]) => /^[AEIKP]$/.test(name))
      : [address ? ["A", address, relay] : ["E", id, relay, pubkey], ["K", String(kind)], ["P", pubkey]];
  const above = [...(address ? [["a", address, relay]] : []), ["e", id, relay, pubkey], ["k", String(kind)]];
  return { kind: COMMENT, content, tags: [...root, ...above, ["p", pubkey]] };
}
