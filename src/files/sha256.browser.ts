import { sha256 } from "@noble/hashes/sha2.js";

/** Starts a SHA-256 hash. Web Crypto cannot hash a file piece by piece. */
export function createSha256(): { update(bytes: Uint8Array): unknown; digest(): Uint8Array } {
  return sha256.create();
}
