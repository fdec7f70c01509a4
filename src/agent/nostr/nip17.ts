import { randomInt } from "node:crypto";
import { generateSecretKey } from "nostr-tools/pure";
import { DAY, toSeconds } from "../../base/clock.js";
import { type Filter, type HashedEvent, type NostrEvent, toEvent } from "../../nostr/event.js";
import { Identity } from "../../nostr/identity.js";
import { computeEventId, verifyEvent } from "../../nostr/schnorr.js";
import { DIRECT_MESSAGE, SEAL, WRAP } from "../core/kinds.js";

/** NIP-59 backdates a seal and a gift wrap by a random time up to this, to hide when the message was sent. */
export const MAX_BACKDATING = 2 * DAY;

/** The filter for the gift wraps that are addressed to a key. */
export function wrapsFor(recipient: string): Filter {
  return { kinds: [WRAP], "#p": [recipient] };
}

/**
 * Encrypts a direct message twice: into a seal that the sender signs, and into a gift wrap that a one-time key signs.
 */
export function wrap(message: HashedEvent, sender: Identity, recipient: string): NostrEvent {
  const enclose = (kind: number, tags: string[][], inner: object, key: Identity): NostrEvent =>
    key.sign({
      kind,
      tags,
      created_at: message.created_at - randomInt(toSeconds(MAX_BACKDATING)),
      content: key.encrypt(recipient, JSON.stringify(inner), "nip44"),
    });
  return enclose(WRAP, [["p", recipient]], enclose(SEAL, [], message, sender), new Identity(generateSecretKey()));
}

/** Decrypts a gift wrap. Returns its direct message, unless it is invalid or its author did not sign the seal. */
export function unwrap(event: NostrEvent, recipient: Identity): HashedEvent | undefined {
  const open = ({ pubkey, content }: NostrEvent): object => JSON.parse(recipient.decrypt(pubkey, content));
  try {
    const seal = toEvent(open(event));
    if (seal?.kind !== SEAL || !verifyEvent(seal)) return undefined;
    // A direct message is unsigned, so it borrows the seal's id and signature to be parsed. Its real id is computed
    // below.
    const inner = toEvent({ ...open(seal), id: seal.id, sig: seal.sig });
    if (inner?.kind !== DIRECT_MESSAGE || inner.pubkey !== seal.pubkey) return undefined;
    const { sig: _sig, ...message } = inner;
    return { ...message, id: computeEventId(message) };
  } catch {
    return undefined;
  }
}
