import type { EventTemplate, NostrEvent } from "../nostr/event.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import { CallError } from "./call-error.js";

export interface Cipher {
  encrypt(pubkey: string, plaintext: string): Promise<string>;
  decrypt(pubkey: string, ciphertext: string): Promise<string>;
}

/** NIP-07's `window.nostr`. Only encrypted calls need a cipher. */
export interface Signer {
  getPublicKey(): Promise<string>;
  signEvent(event: EventTemplate): Promise<NostrEvent>;
  nip04?: Cipher;
  nip44?: Cipher;
}

/** The signer's cipher for a scheme. For `true`, that is NIP-44 if it has it. */
export function cipherOf(signer: Signer, scheme: EncryptionScheme | true): Cipher {
  const cipher = scheme === true ? (signer.nip44 ?? signer.nip04) : signer[scheme];
  if (cipher) return cipher;
  throw new CallError("invalid", `The signer has no ${scheme === true ? "nip44 or nip04" : scheme}. Use one that has.`);
}
