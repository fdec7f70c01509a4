import { randomBytes } from "node:crypto";
import { bufferedRandom, type Schnorr, wasmSchnorr } from "./schnorr.js";

/** The part of koffi's API that is used here. It is an optional package, so its own types may be missing. */
interface Koffi {
  load(path: string): { func<Result = number>(prototype: string): (...values: unknown[]) => Result };
}

const LIBRARIES = [
  "libsecp256k1.so.6", // 0.7
  "libsecp256k1.so.5", // 0.6
  "libsecp256k1.so.2", // 0.3 to 0.5
  "libsecp256k1.so.1", // 0.2
  "libsecp256k1.so",
  "/opt/homebrew/lib/libsecp256k1.dylib",
  "/usr/local/lib/libsecp256k1.dylib",
  "/home/linuxbrew/.linuxbrew/lib/libsecp256k1.so",
];

// From secp256k1.h and secp256k1_extrakeys.h.
const CONTEXT_NONE = 1;
const KEYPAIR_BYTES = 96;
const XONLY_PUBKEY_BYTES = 64;

/** Returns the system's libsecp256k1 if it and koffi are installed, and the WASM implementation otherwise. */
export async function fastestSchnorr(): Promise<Schnorr> {
  // The name is in a variable, so that the compiler does not require the optional package to be installed.
  const optional: string = "koffi";
  for (const path of LIBRARIES) {
    try {
      return bind(await import(optional), path);
    } catch {
      // koffi or this file is absent, or the library was built without Schnorr signatures.
    }
  }
  return wasmSchnorr;
}

function bind(koffi: Koffi, path: string): Schnorr {
  const library = koffi.load(path);
  const createContext = library.func<unknown>("void *secp256k1_context_create(unsigned int flags)");
  const randomize = library.func("int secp256k1_context_randomize(void *ctx, const uint8_t *seed32)");
  const createKeypair = library.func(
    "int secp256k1_keypair_create(const void *ctx, void *keypair, const uint8_t *seckey)",
  );
  const parseKey = library.func(
    "int secp256k1_xonly_pubkey_parse(const void *ctx, void *pubkey, const uint8_t *input32)",
  );
  const sign = library.func(
    "int secp256k1_schnorrsig_sign32(const void *ctx, uint8_t *sig64, const uint8_t *msg32, const void *keypair, const uint8_t *aux_rand32)",
  );
  const verify = library.func(
    "int secp256k1_schnorrsig_verify(const void *ctx, const uint8_t *sig64, const uint8_t *msg, size_t msglen, const void *pubkey)",
  );

  const context = createContext(CONTEXT_NONE);
  if (!randomize(context, randomBytes(32))) throw new Error("libsecp256k1 could not randomise its context.");
  const parsedKey = Buffer.alloc(XONLY_PUBKEY_BYTES);

  // C reads a fixed number of bytes from each pointer, so every length is checked before the call.
  return {
    name: "libsecp256k1 (native)",
    signer(secretKey) {
      const keypair = Buffer.alloc(KEYPAIR_BYTES);
      if (secretKey.length !== 32 || !createKeypair(context, keypair, secretKey)) {
        throw new TypeError("A secret key must be 32 bytes, above zero and below the order of the curve.");
      }
      const auxiliary = bufferedRandom();
      return (digest) => {
        if (digest.length !== 32) throw new TypeError(`A digest must be 32 bytes; this one has ${digest.length}.`);
        const signature = Buffer.allocUnsafe(64);
        if (!sign(context, signature, digest, keypair, auxiliary())) throw new Error("libsecp256k1 could not sign.");
        return signature;
      };
    },
    verify: (digest, publicKey, signature) =>
      digest.length === 32 &&
      publicKey.length === 32 &&
      signature.length === 64 &&
      parseKey(context, parsedKey, publicKey) === 1 &&
      verify(context, signature, digest, digest.length, parsedKey) === 1,
  };
}
