import { createCipheriv, createECDH, createHmac, hkdfSync } from "node:crypto";
import * as nip04 from "nostr-tools/nip04";
import * as nip44 from "nostr-tools/nip44";
import { generateSecretKey, getEventHash, getPublicKey } from "nostr-tools/pure";
import { describe, expect, test } from "vitest";
import { Identity } from "../../src/nostr/identity.js";
import { schemeOf } from "../../src/nostr/scheme.js";

const secretKey = generateSecretKey();
const identity = new Identity(secretKey);
const peerKey = generateSecretKey();
const peer = getPublicKey(peerKey);
const conversationKey = nip44.getConversationKey(peerKey, identity.pubkey);

const NOSTR_TOOLS = [
  {
    scheme: "nip04",
    encrypt: (text: string) => nip04.encrypt(peerKey, identity.pubkey, text),
    decrypt: (ciphertext: string) => nip04.decrypt(peerKey, identity.pubkey, ciphertext),
  },
  {
    scheme: "nip44",
    encrypt: (text: string) => nip44.encrypt(text, conversationKey),
    decrypt: (ciphertext: string) => nip44.decrypt(ciphertext, conversationKey),
  },
] as const;

test("an event's id is fixed before it is signed", () => {
  const hashed = identity.hash({ kind: 1, created_at: 1, tags: [], content: "text" });
  expect(hashed).toMatchObject({ pubkey: getPublicKey(secretKey), id: getEventHash(hashed) });
  expect(identity.sign(hashed)).toEqual({ ...hashed, sig: expect.stringMatching(/^[0-9a-f]{128}$/) });
});

describe.each(NOSTR_TOOLS)("$scheme", ({ scheme, encrypt, decrypt }) => {
  test.each([
    ["one character", "a"],
    ["Unicode and controls", '"é" 漢字 🦩\0\n\ufeff?iv='],
    ["65,535 bytes", "x".repeat(65_535)],
    ["65,536 bytes", "x".repeat(65_536)],
    ["a long text", "🦩".repeat(100_000)],
  ])("carries %s to and from nostr-tools", (_, text) => {
    const ciphertext = identity.encrypt(peer, text, scheme);
    expect(schemeOf(ciphertext)).toBe(scheme);
    expect(decrypt(ciphertext)).toBe(text);
    expect(identity.decrypt(peer, encrypt(text))).toBe(text);
  });

  test("keeps a leading byte order mark", () => {
    expect(identity.decrypt(peer, encrypt("\ufefftext"))).toBe("\ufefftext");
    expect(new Identity(peerKey).decrypt(identity.pubkey, identity.encrypt(peer, "\ufeff", scheme))).toBe("\ufeff");
  });

  test("refuses a ciphertext that is cut short, and a peer that is not on the curve", () => {
    expect(() => identity.decrypt(peer, encrypt("text").slice(4))).toThrow();
    expect(() => identity.encrypt("5".padStart(64, "0"), "text", scheme)).toThrow();
  });
});

test("an empty text is encrypted under NIP-04, and stays empty under NIP-44", () => {
  const [{ encrypt, decrypt }] = NOSTR_TOOLS;
  expect(decrypt(identity.encrypt(peer, "", "nip04"))).toBe("");
  expect(identity.decrypt(peer, encrypt(""))).toBe("");
  expect(identity.encrypt(peer, "", "nip44")).toBe("");
  expect(identity.decrypt(peer, "")).toBe("");
});

test("NIP-44 refuses another's ciphertext, and one with any byte changed", () => {
  const ciphertext = nip44.encrypt("text", conversationKey);
  expect(() => identity.decrypt(identity.pubkey, ciphertext)).toThrow();
  const payload = Buffer.from(ciphertext, "base64");
  for (const position of payload.keys()) {
    const changed = Buffer.from(payload.map((byte, index) => (index === position ? byte ^ 1 : byte)));
    expect(() => identity.decrypt(peer, changed.toString("base64"))).toThrow();
  }
});

test("NIP-44 refuses an authentic ciphertext whose length field is wrong", () => {
  const agreement = createECDH("secp256k1");
  agreement.setPrivateKey(peerKey);
  const nonce = Buffer.alloc(32);
  const keys = Buffer.from(
    hkdfSync("sha256", agreement.computeSecret(`02${identity.pubkey}`, "hex"), "nip44-v2", nonce, 76),
  );
  const open = (lengthField: number[]) => {
    const cipher = createCipheriv(
      "chacha20",
      keys.subarray(0, 32),
      Buffer.from([0, 0, 0, 0, ...keys.subarray(32, 44)]),
    );
    const body = Buffer.concat([nonce, cipher.update(Buffer.from([...lengthField, ...Buffer.alloc(32, "x")]))]);
    const mac = createHmac("sha256", keys.subarray(44)).update(body).digest();
    return identity.decrypt(peer, Buffer.from([2, ...body, ...mac]).toString("base64"));
  };
  expect(open([0, 3])).toBe("xxx");
  expect(() => open([0, 33])).toThrow("padded");
  expect(() => open([0, 0, 0, 0, 0, 3])).toThrow("padded");
});
