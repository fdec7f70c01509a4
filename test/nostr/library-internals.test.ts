// Our NIP-44 decryption calls a helper that nostr-tools does not document. An upgrade that changes it fails here.
import { v2 } from "nostr-tools/nip44";
import { expect, test } from "vitest";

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
