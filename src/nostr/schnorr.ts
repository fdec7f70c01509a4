import { hash, randomFillSync } from "node:crypto";
import * as wasm from "tiny-secp256k1";
import type { NostrEvent, UnsignedEvent } from "./event.js";
import { idPreimage } from "./event-json.js";

/** BIP-340 signatures over 32-byte digests. */
export interface Schnorr {
  readonly name: string;
  /** Returns a function that signs with this key. Work that depends only on the key is done once, here. */
  signer(secretKey: Uint8Array): (digest: Uint8Array) => Uint8Array;
  verify(digest: Uint8Array, publicKey: Uint8Array, signature: Uint8Array): boolean;
}

/**
 * Returns a function that yields 32 fresh random bytes. They are fetched in bulk, because one system call for each
 * signature would add a third to the cost of a native one.
 */
export function bufferedRandom(): () => Uint8Array {
  let buffer = new Uint8Array();
  return () => {
    if (buffer.length === 0) buffer = randomFillSync(new Uint8Array(64 * 32));
    const bytes = buffer.subarray(0, 32);
    buffer = buffer.subarray(32);
    return bytes;
  };
}

export const wasmSchnorr: Schnorr = {
  name: "tiny-secp256k1 (WASM)",
  signer(secretKey) {
    const auxiliary = bufferedRandom();
    return (digest) => wasm.signSchnorr(digest, secretKey, auxiliary());
  },
  verify(digest, publicKey, signature) {
    try {
      return wasm.verifySchnorr(digest, publicKey, signature);
    } catch {
      return false; // It throws on a key that is not on the curve, and on a signature that is out of range.
    }
  },
};

export function computeEventId(event: UnsignedEvent): string {
  return hash("sha256", idPreimage(event));
}

export function verifyEvent(event: NostrEvent, schnorr: Schnorr = wasmSchnorr): boolean {
  const { id, pubkey, sig } = event;
  return (
    computeEventId(event) === id &&
    schnorr.verify(Buffer.from(id, "hex"), Buffer.from(pubkey, "hex"), Buffer.from(sig, "hex"))
  );
}
