import { parseJson } from "../base/json.js";
import { fitsEvent } from "../nip90/files.js";
import { replyDate } from "../nip90/reply-events.js";
import { type HashedEvent, type NostrEvent, type Tag, toEvent } from "../nostr/event.js";
import type { Identity } from "../nostr/identity.js";
import { MESSAGE, SUPPORT_TAGS } from "./messages.js";

/** Whom a reply goes to, and how. */
export interface ReplyAddress {
  /** The client's message. If it was wrapped, this is the inner event. */
  event: Pick<NostrEvent, "id" | "pubkey" | "created_at">;
  /** The kind of gift wrap that it came in, if any. */
  wrap?: number;
}

/** Returns the event in a gift wrap (CEP-4), not yet verified, or `undefined` if there is none for this key. */
export function unwrap({ pubkey, content }: NostrEvent, identity: Identity): NostrEvent | undefined {
  try {
    return toEvent(parseJson(identity.decrypt(pubkey, content)));
  } catch {
    return undefined;
  }
}

/** Builds the event that carries a message to a client. One in clear is left for its sender to sign. */
export function replyEventTo(
  { event, wrap }: ReplyAddress,
  content: string,
  identity: Identity,
  now: number,
  tags: readonly Tag[] = [],
): HashedEvent | NostrEvent {
  const created_at = replyDate(event, now);
  const recipient = ["p", event.pubkey];
  const all = [recipient, ["e", event.id], ...SUPPORT_TAGS, ...tags];
  const inner = identity.hash({ kind: MESSAGE, created_at, tags: all, content });
  if (!wrap) return inner;
  // Each wrap has a key of its own, so nothing in it ties its recipient to us.
  const sender = identity.child(`gift wrap ${inner.id}`);
  const ciphertext = sender.encrypt(event.pubkey, JSON.stringify(identity.sign(inner)), "nip44");
  return sender.sign({ kind: wrap, created_at, tags: [recipient], content: ciphertext });
}

/** Whether the event for this message stays within a relay's limit. */
export function fitsMessage(content: string, wrapped: boolean, eventBytes: number): boolean {
  return fitsEvent(wrapped ? JSON.stringify(content) : content, wrapped, eventBytes);
}
