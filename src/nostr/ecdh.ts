import { createECDH } from "node:crypto";
import { createRequire } from "node:module";

/** The part of the `secp256k1` package that is used here. It is optional, so its own types may be missing. */
interface Bindings {
  ecdh(
    publicKey: Uint8Array,
    secretKey: Uint8Array,
    options: { hashfn(x: Uint8Array): Uint8Array },
    out: Buffer,
  ): Buffer;
}

/** Returns the x coordinate of the point that a secret key shares with a compressed public key, in constant time. */
type Ecdh = (secretKey: Uint8Array, publicKey: Uint8Array) => Buffer;

export const opensslEcdh: Ecdh = (secretKey, publicKey) => {
  const agreement = createECDH("secp256k1");
  agreement.setPrivateKey(secretKey);
  return agreement.computeSecret(publicKey);
};

/**
 * Returns libsecp256k1's ECDH, which is over ten times as fast as OpenSSL's, if the package has a binary for this
 * machine. Its main module is avoided, since that falls back to JavaScript that does not run in constant time.
 */
export function loadNativeEcdh(): Ecdh | undefined {
  try {
    const bindings: Bindings = createRequire(import.meta.url)("secp256k1/bindings.js");
    return (secretKey, publicKey) => bindings.ecdh(publicKey, secretKey, { hashfn: (x) => x }, Buffer.alloc(32));
  } catch {
    return undefined;
  }
}

/** Loading libsecp256k1 takes as long as this many agreements by OpenSSL, and a command needs only one. */
const USES_BEFORE_LOADING = 8;
let uses = 0;
let ecdh = opensslEcdh;

/** Returns the secret that NIP-04 and NIP-44 derive their keys from. Throws if `peer` is not a public key, in hex. */
export function sharedSecret(secretKey: Uint8Array, peer: string): Buffer {
  if (uses++ === USES_BEFORE_LOADING) ecdh = loadNativeEcdh() ?? opensslEcdh;
  return ecdh(secretKey, Buffer.from(`02${peer}`, "hex"));
}
