import { createECDH, createHmac } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { loadNativeEcdh, opensslEcdh } from "../../src/nostr/ecdh.js";
import { Identity } from "../../src/nostr/identity.js";

const key = fc.bigInt({ min: 1n, max: 2n ** 255n }).map((n) => Buffer.from(n.toString(16).padStart(64, "0"), "hex"));
const hasBinary = ["linux-x64", "darwin-arm64", "win32-x64"].includes(`${process.platform}-${process.arch}`);

test.runIf(hasBinary)("libsecp256k1 and OpenSSL agree on a secret, and both refuse a key that is off the curve", () => {
  const native = loadNativeEcdh();
  fc.assert(
    fc.property(key, key, (ours, theirs) => {
      const peer = Buffer.from(`02${new Identity(theirs).pubkey}`, "hex");
      expect(native(ours, peer)).toEqual(opensslEcdh(ours, peer));
    }),
    { seed: 1, numRuns: 50 },
  );
  const offCurve = Buffer.from(`02${"5".padStart(64, "0")}`, "hex");
  for (const ecdh of [native, opensslEcdh]) expect(() => ecdh(Buffer.alloc(32, 1), offCurve)).toThrow(/key/i);
});

test("a key that starts with zero bytes derives what stored data was encrypted with", () => {
  for (const zeros of [0, 1, 5]) {
    const secretKey = Buffer.alloc(32, 7).fill(0, 0, zeros);
    const agreement = createECDH("secp256k1");
    agreement.setPrivateKey(secretKey);
    const stored = createHmac("sha256", agreement.getPrivateKey()).update("label").digest();
    expect(new Identity(secretKey).derive("label")).toEqual(stored);
  }
});
