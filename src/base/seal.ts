import { createCipheriv, createDecipheriv, createHmac, hash, randomBytes } from "node:crypto";
import { release } from "./release.js";

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** How data is kept at rest. */
export interface Seal {
  /** A name of fixed length to look the text up by. */
  name(text: string): string;
  /** The data opens only under the same `place`, so it cannot be moved to another unnoticed. */
  close(data: Buffer, place: string): Buffer;
  /** Throws if the key or the place is another, or the data has changed. */
  open(sealed: Buffer, place: string): Buffer;
}

export const noSeal: Seal = { name: (text) => hash("sha256", text), close: (data) => data, open: (data) => data };

/** AES-256-GCM for data and HMAC-SHA-256 for names, each under its own key, drawn from a random secret. */
export function sealOf(secret: Uint8Array): Seal {
  const mac = (key: Uint8Array, text: string): Buffer => createHmac("sha256", key).update(text).digest();
  const nameKey = mac(secret, "openagents seal: names");
  const dataKey = mac(secret, "openagents seal: data");
  return {
    name: (text) => mac(nameKey, text).toString("hex"),
    close(data, place) {
      const nonce = randomBytes(NONCE_BYTES);
      const cipher = createCipheriv("aes-256-gcm", dataKey, nonce).setAAD(Buffer.from(place));
      const encrypted = cipher.update(data);
      const sealed = Buffer.concat([nonce, encrypted, cipher.final(), cipher.getAuthTag()]);
      release(encrypted);
      return sealed;
    },
    open(sealed, place) {
      const nonce = sealed.subarray(0, NONCE_BYTES);
      const decipher = createDecipheriv("aes-256-gcm", dataKey, nonce, { authTagLength: TAG_BYTES });
      decipher.setAAD(Buffer.from(place)).setAuthTag(sealed.subarray(-TAG_BYTES));
      const data = decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES));
      decipher.final();
      return data;
    },
  };
}
