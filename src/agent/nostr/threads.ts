import { isAddressableKind, isReplaceableKind } from "nostr-tools/kinds";
import { parse } from "nostr-tools/nip10";
import { type HashedEvent, isHex32, type Tag, tagValue, tagValues } from "../../nostr/event.js";
import { COMMENT, NOTE } from "../core/kinds.js";
import type { EventDraft } from "./agent-network.js";

/** The NIP-32 namespace of attestations and of labelled comments. */
export const LABEL_NAMESPACE = "openagents";

export function labelTags(label: string): Tag[] {
  return [
    ["L", LABEL_NAMESPACE],
    ["l", label, LABEL_NAMESPACE],
  ];
}

export function hasLabel({ tags }: HashedEvent, label: string): boolean {
  return tags.some(([name, value, namespace]) => name === "l" && value === label && namespace === LABEL_NAMESPACE);
}

/** The address of an event that later versions replace. */
export function addressOf({ kind, pubkey, tags }: HashedEvent): string | undefined {
  if (isReplaceableKind(kind)) return `${kind}:${pubkey}:`;
  return isAddressableKind(kind) ? `${kind}:${pubkey}:${tagValue(tags, "d") ?? ""}` : undefined;
}

/** The id of the event that a note (NIP-10) or a comment (NIP-22) answers. */
export function parentOf(event: HashedEvent): string | undefined {
  const id = event.kind === NOTE ? parse(event).reply?.id : tagValue(event.tags, "e");
  return isHex32(id) ? id : undefined;
}

/** The id of the event at the head of its thread, which may be itself. */
export function rootOf(event: HashedEvent): string {
  const { kind, tags } = event;
  const id = kind === NOTE ? parse(event).root?.id : kind === COMMENT && (tagValue(tags, "E") ?? parentOf(event));
  return isHex32(id) ? id : event.id;
}

/** The keys that a comment names, apart from the `p` that NIP-22 gives its parent's author. */
export function mentionsOf({ tags }: HashedEvent): string[] {
  const keys = tagValues(tags, "p");
  const author = keys.indexOf(tags.find(([name]) => name === "e")?.[3] || (tagValue(tags, "P") ?? ""));
  return keys.filter((_, index) => index !== author);
}

/** A note is answered by a note, and anything else by a comment. `relay` is where the parent can be found. */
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
