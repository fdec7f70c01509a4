import { createCipheriv, createDecipheriv, createHmac, hash, randomBytes } from "node:crypto";
import { freeBuffers } from "./free-buffers.js";

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Encrypts data for storage, and hides the names under which it is stored. */
export interface AtRestCipher {
  /** Returns a hash of fixed length, under which the name can be looked up. */
  hashName(text: string): string;
  /** The data decrypts only with the same `location`, so it cannot be moved to another one unnoticed. */
  encrypt(data: Buffer, location: string): Buffer;
  /** Throws if the key or the location differs, or the ciphertext has been changed. */
  decrypt(ciphertext: Buffer, location: string): Buffer;
}

export const noCipher: AtRestCipher = {
  hashName: (text) => hash("sha256", text),
  encrypt: (data) => data,
  decrypt: (data) => data,
};

/** AES-256-GCM for data and HMAC-SHA-256 for names, each under its own key, derived from a random secret. */
export function cipherOf(secret: Uint8Array): AtRestCipher {
  const mac = (key: Uint8Array, text: string): Buffer => createHmac("sha256", key).update(text).digest();
  const nameKey = mac(secret, "openagents seal: names");
  const dataKey = mac(secret, "openagents seal: data");
  return {
    hashName: (text) => mac(nameKey, text).toString("hex"),
    encrypt(data, location) {
      const nonce = randomBytes(NONCE_BYTES);
      const cipher = createCipheriv("aes-256-gcm", dataKey, nonce).setAAD(Buffer.from(location));
      const encrypted = cipher.update(data);
      const ciphertext = Buffer.concat([nonce, encrypted, cipher.final(), cipher.getAuthTag()]);
      freeBuffers(encrypted);
      return ciphertext;
    },
    decrypt(ciphertext, location) {
      const nonce = ciphertext.subarray(0, NONCE_BYTES);
      const decipher = createDecipheriv("aes-256-gcm", dataKey, nonce, { authTagLength: TAG_BYTES });
      decipher.setAAD(Buffer.from(location)).setAuthTag(ciphertext.subarray(-TAG_BYTES));
      const data = decipher.update(ciphertext.subarray(NONCE_BYTES, -TAG_BYTES));
      decipher.final();
      return data;
    },
  };
}
