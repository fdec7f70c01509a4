import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import { xOnlyPointFromScalar } from "tiny-secp256k1";
import { sharedSecret } from "./ecdh.js";
import type { EventTemplate, HashedEvent, NostrEvent } from "./event.js";
import { decryptNip44, encryptNip44 } from "./nip44.js";
import { type EncryptionScheme, schemeOf } from "./scheme.js";
import { computeEventId, type Schnorr, wasmSchnorr } from "./schnorr.js";

/** A Nostr key pair. It signs events, and encrypts and decrypts messages with NIP-04 and NIP-44. */
export class Identity {
  readonly pubkey: string;
  readonly #schnorr: Schnorr;
  readonly #sign: (digest: Uint8Array) => Uint8Array;
  readonly #secretKey: Buffer;
  // ECDH costs as much as a signature, so shared secrets are cached. With `max`, the cache would allocate all its room
  // at once, which most identities never need.
  readonly #sharedSecrets = new LRUCache<string, Buffer>({
    maxSize: 10_000,
    sizeCalculation: () => 1,
    memoMethod: (peer) => sharedSecret(this.#secretKey, peer),
  });

  constructor(secretKey: Uint8Array, schnorr: Schnorr = wasmSchnorr) {
    this.pubkey = Buffer.from(xOnlyPointFromScalar(secretKey)).toString("hex");
    this.#schnorr = schnorr;
    this.#sign = schnorr.signer(secretKey);
    this.#secretKey = Buffer.from(secretKey);
  }

  hash({ created_at, kind, tags, content }: EventTemplate): HashedEvent {
    const event = { pubkey: this.pubkey, created_at, kind, tags, content };
    return { id: computeEventId(event), ...event };
  }

  sign(draft: EventTemplate | HashedEvent): NostrEvent {
    const event = "id" in draft ? draft : this.hash(draft);
    return { ...event, sig: Buffer.from(this.#sign(Buffer.from(event.id, "hex"))).toString("hex") };
  }

  /**
   * Derives 32 bytes from the secret key and the label. They cannot be guessed without that key, and can serve as a key
   * themselves.
   */
  derive(label: string): Buffer {
    // Stored data depends on the key being taken as a number, without leading zero bytes.
    const key = this.#secretKey.subarray(this.#secretKey.findIndex(Boolean));
    return createHmac("sha256", key).update(label).digest();
  }

  /** Derives another identity. The same label always gives the same one, and nobody can link it to this one. */
  child(label: string): Identity {
    return new Identity(this.derive(label), this.#schnorr);
  }

  encrypt(peer: string, text: string, scheme: EncryptionScheme): string {
    const secret = this.#sharedSecrets.memo(peer);
    // NIP-44 cannot encrypt an empty text, so that stays empty.
    if (scheme === "nip44") return text && encryptNip44(secret, text);
    const iv = randomBytes(16);
    const cipher = createCipheriv("aes-256-cbc", secret, iv);
    return `${Buffer.concat([cipher.update(text), cipher.final()]).toString("base64")}?iv=${iv.toString("base64")}`;
  }

  /**
   * Throws if the ciphertext was not made between this key and the peer. NIP-04 has no checksum, so it may return
   * garbage instead.
   */
  decrypt(peer: string, ciphertext: string): string {
    const secret = this.#sharedSecrets.memo(peer);
    if (schemeOf(ciphertext) === "nip44") return ciphertext && decryptNip44(secret, ciphertext);
    const [body = "", iv = ""] = ciphertext.split("?iv=");
    const decipher = createDecipheriv("aes-256-cbc", secret, Buffer.from(iv, "base64"));
    return Buffer.concat([decipher.update(body, "base64"), decipher.final()]).toString();
  }
}
