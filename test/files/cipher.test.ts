import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { decrypted, encrypted, newFileKey } from "../../src/files/cipher.js";

const SEGMENT = 256 * 1024;

test.each([[[]], [[5]], [[0, 5, 3]], [[5, SEGMENT]], [[SEGMENT, 1]], [[3 * SEGMENT + 7, 2]]])(
  "a file in pieces of %j bytes has the ciphertext of the whole, and comes back",
  async (sizes: number[]) => {
    const key = newFileKey();
    const pieces = sizes.map((size) => randomBytes(size));
    const whole = Buffer.concat(pieces);
    const ciphertext = await buffer(encrypted(Readable.from(pieces), key));
    expect(ciphertext.equals(await buffer(encrypted(Readable.from([whole]), key)))).toBe(true);
    const split = [ciphertext.subarray(0, 3), ciphertext.subarray(3)];
    expect((await buffer(decrypted(Readable.from(split), key))).equals(whole)).toBe(true);
  },
);
