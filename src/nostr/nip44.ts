import { createDecipheriv, createHmac, hkdfSync, timingSafeEqual } from "node:crypto";
import { base64 } from "@scure/base";
import { v2 } from "nostr-tools/nip44";

const VERSION = 2;
const SALT = "nip44-v2";
const SHORTEST_PAYLOAD = 99;
const SHORTEST_LONG_TEXT = 65_536;

// nostr-tools writes its ciphertexts with this encoder. Without `Uint8Array.toBase64`, which came in Node 25, that takes
// five times as long as encrypting. Node's own encoder gives the same text.
if (!("toBase64" in Uint8Array.prototype)) {
  Reflect.set(base64, "encode", (bytes: Uint8Array) => Buffer.copyBytesFrom(bytes).toString("base64"));
}

export function encryptNip44(sharedSecret: Uint8Array, text: string): string {
  return v2.encrypt(text, createHmac("sha256", SALT).update(sharedSecret).digest());
}

/** Decryption is done here because nostr-tools drops a byte order mark from the start of the text. */
export function decryptNip44(sharedSecret: Uint8Array, ciphertext: string): string {
  const payload = Buffer.from(ciphertext, "base64");
  if (ciphertext.startsWith("#") || payload[0] !== VERSION || payload.length < SHORTEST_PAYLOAD) {
    throw new Error(`The ciphertext is not in version ${VERSION} of NIP-44, the only one supported.`);
  }
  const keys = Buffer.from(hkdfSync("sha256", sharedSecret, SALT, payload.subarray(1, 33), 76));
  const mac = createHmac("sha256", keys.subarray(44)).update(payload.subarray(1, -32)).digest();
  if (!timingSafeEqual(mac, payload.subarray(-32)))
    throw new Error("The ciphertext is damaged, or is for another key.");

  // OpenSSL takes ChaCha20's block counter, here 0, in front of the nonce.
  const iv = Buffer.concat([Buffer.alloc(4), keys.subarray(32, 44)]);
  return unpad(createDecipheriv("chacha20", keys.subarray(0, 32), iv).update(payload.subarray(33, -32))).toString();
}

function unpad(padded: Buffer): Buffer {
  const isLong = padded.readUInt16BE(0) === 0;
  const [start, length] = isLong ? [6, padded.readUInt32BE(2)] : [2, padded.readUInt16BE(0)];
  if ((isLong && length < SHORTEST_LONG_TEXT) || padded.length !== start + v2.utils.calcPaddedLen(length)) {
    throw new Error("The ciphertext is not padded as NIP-44 requires.");
  }
  return padded.subarray(start, start + length);
}
