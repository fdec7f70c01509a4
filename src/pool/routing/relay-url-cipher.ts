import { createCipheriv } from "node:crypto";
import type { Identity } from "../../nostr/identity.js";

const PREFIX = "veiled ";
const IV_BYTES = 16;

/** Hides a relay's address in the outbox. The same address always gives the same text, so it keeps one lane. */
export function encryptRelayUrl(identity: Identity, url: string): string {
  const iv = identity.derive(`veil of ${url}`).subarray(0, IV_BYTES);
  return PREFIX + Buffer.concat([iv, crypt(identity, iv, Buffer.from(url))]).toString("base64");
}

/** The address of a destination, veiled or not. */
export function decryptRelayUrl(identity: Identity, destination: string): string {
  if (!destination.startsWith(PREFIX)) return destination;
  const bytes = Buffer.from(destination.slice(PREFIX.length), "base64");
  return crypt(identity, bytes.subarray(0, IV_BYTES), bytes.subarray(IV_BYTES)).toString();
}

/** In counter mode, decrypting is the same as encrypting. */
function crypt(identity: Identity, iv: Buffer, data: Buffer): Buffer {
  return createCipheriv("aes-256-ctr", identity.derive("veil"), iv).update(data);
}
