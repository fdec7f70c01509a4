import { generateSecretKey } from "nostr-tools/pure";
import { SetupError } from "../base/errors.js";
import { toPublicKey, toSecretKey } from "../base/keys.js";
import { platform } from "./platform.js";
import type { Signer } from "./signer.js";

/**
 * Returns a signer for a secret key, given as bytes, hex or an nsec. Without one, it generates a key.
 *
 * @example
 * ```ts
 * import { Client, secretKeySigner } from "openagents-node/client";
 *
 * const client = new Client({ relays: ["wss://relay.example.com"], signer: secretKeySigner("nsec1…") });
 * ```
 */
export function secretKeySigner(secretKey: Uint8Array | string = generateSecretKey()): Signer {
  const bytes = toSecretKey(secretKey);
  if (!bytes) throw new SetupError("A secret key must be 32 bytes, 64 hexadecimal characters, or an nsec.");
  return platform.signer(bytes);
}

/** Parses a public key into hex. `role` names it in the error. */
export function providerKey(text: string, role = "provider"): string {
  const pubkey = toPublicKey(text);
  // The text is not shown, since a secret key is easily pasted in its place.
  if (!pubkey) throw new SetupError(`A ${role} must be a public key: 64 hexadecimal characters, or an npub.`);
  return pubkey;
}
