import { hash } from "node:crypto";
import { xOnlyPointFromScalar } from "tiny-secp256k1";
import type { NostrEvent } from "../../../src/nostr/event.js";
import { Identity } from "../../../src/nostr/identity.js";
import { type Schnorr, verifyEvent } from "../../../src/nostr/schnorr.js";

const stamp = (digest: Uint8Array, key: Uint8Array) => hash("sha512", Buffer.concat([digest, key]), "buffer");

/** Stand-in signatures, since real ones would take most of the simulation's time. Encryption is real. */
const stamps: Schnorr = {
  name: "stamps",
  signer(secretKey) {
    const key = xOnlyPointFromScalar(secretKey);
    return (digest) => stamp(digest, key);
  },
  verify: (digest, key, signature) => stamp(digest, key).equals(signature),
};

export const verify = (event: NostrEvent) => verifyEvent(event, stamps);

export const POOL = new Identity(hash("sha256", "pool", "buffer"), stamps);
export const CUSTOMER = new Identity(hash("sha256", "customer", "buffer"), stamps);
export const STRANGER = new Identity(hash("sha256", "stranger", "buffer"), stamps);
