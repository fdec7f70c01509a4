import { createCipheriv } from "node:crypto";
import type { Identity } from "../../nostr/identity.js";

/** This prefix and the key labels below are part of the stored data, so they must not change. */
const PREFIX = "veiled ";
const IV_BYTES = 16;

/**
 * Encrypts a relay's address for storage in the outbox. The encryption is deterministic, because the outbox groups
 * messages by their destination's text.
 */
export function encryptRelayUrl(identity: Identity, url: string): string {
  const iv = identity.derive(`veil of ${url}`).subarray(0, IV_BYTES);
  return PREFIX + Buffer.concat([iv, crypt(identity, iv, Buffer.from(url))]).toString("base64");
}

/** Returns the address of an outbox destination. One that is not encrypted is returned as it is. */
export function decryptRelayUrl(identity: Identity, destination: string): string {
  if (!destination.startsWith(PREFIX)) return destination;
  const bytes = Buffer.from(destination.slice(PREFIX.length), "base64");
  return crypt(identity, bytes.subarray(0, IV_BYTES), bytes.subarray(IV_BYTES)).toString();
}

/** In counter mode, decrypting is the same as encrypting. */
function crypt(identity: Identity, iv: Buffer, data: Buffer): Buffer {
  return createCipheriv("aes-256-ctr", identity.derive("veil"), iv).update(data);
}
