// Our NIP-44 code relies on parts of nostr-tools that it does not document. An upgrade that changes one fails here.
import { v2 } from "nostr-tools/nip44";
import { expect, onTestFinished, test, vi } from "vitest";
import { encryptNip44 } from "../../src/nostr/nip44.js";

test.each([
  [1, 32],
  [32, 32],
  [33, 64],
  [257, 320],
  [1020, 1024],
  [65_535, 65_536],
  [65_537, 81_920],
])("nostr-tools' `v2.utils.calcPaddedLen` pads %d bytes to %d", (length, padded) => {
  expect(v2.utils.calcPaddedLen(length)).toBe(padded);
});

test.skipIf("toBase64" in Uint8Array.prototype)("nostr-tools writes a ciphertext with Node's base64 encoder", () => {
  const copy = vi.spyOn(Buffer, "copyBytesFrom");
  onTestFinished(() => copy.mockRestore());
  const ciphertext = encryptNip44(Buffer.alloc(32, 1), "Hello");
  expect(copy.mock.results.map(({ value }) => value)).toEqual([Buffer.from(ciphertext, "base64")]);
});
