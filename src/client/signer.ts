import type { EventTemplate, NostrEvent } from "../nostr/event.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import { CallError } from "./call-error.js";

/** One of a signer's encryption schemes, as NIP-07 defines them. */
export interface Cipher {
  /** Encrypts a text for this public key. */
  encrypt(pubkey: string, plaintext: string): Promise<string>;
  /** Decrypts a text from this public key. */
  decrypt(pubkey: string, ciphertext: string): Promise<string>;
}

/**
 * Signs events. It has the shape of NIP-07's `window.nostr`. Only encrypted calls need a cipher.
 *
 * @example
 * ```ts
 * import { Client, type Signer } from "openagents-node/client";
 *
 * declare const window: { nostr: Signer };
 * const client = new Client({ relays: ["wss://relay.example.com"], signer: window.nostr });
 * ```
 */
export interface Signer {
  /** Returns the public key, in hex. */
  getPublicKey(): Promise<string>;
  /** Adds the public key, the id and the signature to an event. */
  signEvent(event: EventTemplate): Promise<NostrEvent>;
  /** NIP-04 encryption, which older providers need. */
  nip04?: Cipher;
  /** NIP-44 encryption, which is preferred. */
  nip44?: Cipher;
}

/** The signer's cipher for a scheme. For `true`, that is NIP-44 if it has it. */
export function cipherOf(signer: Signer, scheme: EncryptionScheme | true): Cipher {
  const cipher = scheme === true ? (signer.nip44 ?? signer.nip04) : signer[scheme];
  if (cipher) return cipher;
  throw new CallError("invalid", `The signer has no ${scheme === true ? "nip44 or nip04" : scheme}. Use one that has.`);
}
