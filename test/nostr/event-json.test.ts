import fc from "fast-check";
import { generateSecretKey, getEventHash } from "nostr-tools/pure";
import { expect, test } from "vitest";
import { cacheJson, eventJson, fitsInBytes } from "../../src/nostr/event-json.js";
import { Identity } from "../../src/nostr/identity.js";
import { verifyEvent } from "../../src/nostr/schnorr.js";

const identity = new Identity(generateSecretKey());
const PADDING = "x".repeat(3000);
const text = fc.string({ unit: "binary" });

test("an event with cached JSON has the same JSON and id as without", () => {
  fc.assert(
    fc.property(fc.array(fc.array(text)), text, (tags, content) => {
      const template = { kind: 1, created_at: 5, tags, content: content + PADDING };
      cacheJson(template);
      const event = { absent: undefined, ...identity.sign(template) };
      expect(eventJson(event)).toBe(JSON.stringify(event));
      expect(event.id).toBe(getEventHash(event));
    }),
    { seed: 1, numRuns: 50 },
  );
});

test("an event fits in exactly the bytes of its JSON", () => {
  fc.assert(
    fc.property(fc.array(fc.array(text)), text, fc.nat(2000), (tags, content, limit) => {
      const event = identity.sign({ kind: 1, created_at: 5, tags, content });
      const bytes = Buffer.byteLength(JSON.stringify(event));
      for (const room of [limit, bytes - 1, bytes]) expect(fitsInBytes(event, room)).toBe(bytes <= room);
    }),
    { seed: 1, numRuns: 100 },
  );
});

test("cached JSON does not make a changed event pass as the signed one", () => {
  const event = identity.sign({ kind: 1, created_at: 5, tags: [["t", "true"]], content: PADDING });
  cacheJson(event);
  expect(verifyEvent(event)).toBe(true);
  expect(verifyEvent({ ...event, content: `${PADDING}!` })).toBe(false);
  expect(verifyEvent({ ...event, tags: [["t", "false"]] })).toBe(false);
  expect(verifyEvent({ ...event, kind: 2 })).toBe(false);
});
