import { randomInt } from "node:crypto";
import { generateSecretKey } from "nostr-tools/pure";
import { DAY, toSeconds } from "../../base/clock.js";
import { type Filter, type HashedEvent, type NostrEvent, toEvent } from "../../nostr/event.js";
import { Identity } from "../../nostr/identity.js";
import { computeEventId, verifyEvent } from "../../nostr/schnorr.js";
import { DIRECT_MESSAGE, SEAL, WRAP } from "../core/kinds.js";

/** A seal and a wrap are dated at random up to this far back. */
export const MAX_BACKDATING = 2 * DAY;

export function wrapsFor(recipient: string): Filter {
  return { kinds: [WRAP], "#p": [recipient] };
}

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

/** The direct message in a wrap, if it is by the key that signed the seal. */
export function unwrap(event: NostrEvent, recipient: Identity): HashedEvent | undefined {
  const open = ({ pubkey, content }: NostrEvent): object => JSON.parse(recipient.decrypt(pubkey, content));
  try {
    const seal = toEvent(open(event));
    if (seal?.kind !== SEAL || !verifyEvent(seal)) return undefined;
    // A message has no signature, and the id that it claims is not to be believed.
    const inner = toEvent({ ...open(seal), id: seal.id, sig: seal.sig });
    if (inner?.kind !== DIRECT_MESSAGE || inner.pubkey !== seal.pubkey) return undefined;
    const { sig: _sig, ...message } = inner;
    return { ...message, id: computeEventId(message) };
  } catch {
    return undefined;
  }
}
