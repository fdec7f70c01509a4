import { finalizeEvent, generateSecretKey, getEventHash, verifyEvent as judge } from "nostr-tools/pure";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import type { NostrEvent } from "../../src/nostr/event.js";
import { Identity } from "../../src/nostr/identity.js";
import { fastestSchnorr } from "../../src/nostr/native-schnorr.js";
import { verifyEvent, wasmSchnorr } from "../../src/nostr/schnorr.js";

const FIELD_SIZE = "fffffffffffffffffffffffffffffffffffffffffffffffffffffffefffffc2f";
const ORDER = "fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141";
const ZERO = "0".repeat(64);
const OFF_CURVE = "5".padStart(64, "0");

const draft = { kind: 1, created_at: 1, tags: [["t", "\u2028é"]], content: '"\\\n\r\t\b\f\0\x7f 🦩 \ud800' };
// The copy drops the mark by which nostr-tools remembers that an event is valid.
const signedByJudge = () => structuredClone(finalizeEvent({ ...draft }, generateSecretKey()));
const rehashed = (event: NostrEvent) => ({ ...event, id: getEventHash(event) });
const bytes = (hex: string) => Buffer.from(hex, "hex");

const FORGERIES: Record<string, (event: NostrEvent) => NostrEvent> = {
  "changed content": (event) => ({ ...event, content: "other" }),
  "changed content with a matching id": (event) => rehashed({ ...event, content: "other" }),
  "a forged id": (event) => ({ ...event, id: ZERO }),
  "another author": (event) => rehashed({ ...event, pubkey: signedByJudge().pubkey }),
  "a key of zero": (event) => rehashed({ ...event, pubkey: ZERO }),
  "a key off the curve": (event) => rehashed({ ...event, pubkey: OFF_CURVE }),
  "a key out of range": (event) => rehashed({ ...event, pubkey: FIELD_SIZE }),
  "another's signature": (event) => ({ ...event, sig: signedByJudge().sig }),
  "a signature of zero": (event) => ({ ...event, sig: ZERO + ZERO }),
  "r out of range": (event) => ({ ...event, sig: FIELD_SIZE + event.sig.slice(64) }),
  "s out of range": (event) => ({ ...event, sig: event.sig.slice(0, 64) + ORDER }),
};

const fastest = await fastestSchnorr();

describe.each([
  { name: "WASM", schnorr: wasmSchnorr, absent: false },
  { name: "native", schnorr: fastest, absent: fastest === wasmSchnorr },
])("$name signatures", ({ schnorr, absent }) => {
  beforeEach(({ skip }) => skip(absent, "libsecp256k1 or koffi is not installed"));

  test("nostr-tools accepts ours, with many keys in use at once", () => {
    const identities = Array.from({ length: 16 }, () => new Identity(generateSecretKey(), schnorr));
    for (const identity of identities) expect(judge(identity.sign(draft))).toBe(true);
  });

  test("we accept those of nostr-tools", () => {
    for (let round = 0; round < 16; round++) expect(verifyEvent(signedByJudge(), schnorr)).toBe(true);
  });

  test("each signature has fresh randomness, and is not overwritten by the next", () => {
    const sign = schnorr.signer(generateSecretKey());
    expect(sign(bytes(ZERO))).not.toEqual(sign(bytes(ZERO)));
  });

  test.each(Object.entries(FORGERIES))("both refuse %s", (_, forge) => {
    const event = signedByJudge();
    expect(verifyEvent(forge(event), schnorr)).toBe(false);
    expect(judge(forge(event))).toBe(false);
    expect(verifyEvent(event, schnorr)).toBe(true);
  });

  test("a value of the wrong length never verifies, even with the right bytes behind it", () => {
    const event = signedByJudge();
    const [id, pubkey, sig] = [bytes(event.id), bytes(event.pubkey), bytes(event.sig)];
    for (const resize of [(value: Buffer) => value.subarray(0, -1), (value: Buffer) => Buffer.concat([value, id])]) {
      expect(schnorr.verify(resize(id), pubkey, sig)).toBe(false);
      expect(schnorr.verify(id, resize(pubkey), sig)).toBe(false);
      expect(schnorr.verify(id, pubkey, resize(sig))).toBe(false);
    }
  });

  test("nothing is signed with a bad key or digest", () => {
    for (const key of [ZERO, ORDER, "", "01".repeat(31), "01".repeat(33)]) {
      expect(() => schnorr.signer(bytes(key))(bytes(ZERO))).toThrow(TypeError);
    }
    for (const length of [0, 31, 33]) {
      expect(() => schnorr.signer(generateSecretKey())(new Uint8Array(length))).toThrow(TypeError);
    }
  });
});

// Otherwise a fault in the binding would pass for an absent library.
test("with Debian's library and koffi, the fastest is native", async ({ skip }) => {
  await import("koffi").then((koffi) => koffi.load("libsecp256k1.so.1")).catch(() => skip("one is not installed"));
  expect(fastest.name).toBe("libsecp256k1 (native)");
});

test("without koffi, the fastest is WASM", async () => {
  vi.doMock("koffi", () => Promise.reject(new Error("not installed")));
  onTestFinished(() => void vi.doUnmock("koffi"));
  expect(await fastestSchnorr()).toBe(wasmSchnorr);
});
