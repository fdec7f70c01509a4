import fc from "fast-check";
import { expect, test } from "vitest";
import { expirationOf, tagValue, tagValues, toEvent } from "../../src/nostr/event.js";

const hex = "ab".repeat(32);
const event = { id: hex, pubkey: hex, created_at: 1, kind: 1, tags: [["t", "x"]], content: "", sig: hex + hex };

test("toEvent keeps the fields of NIP-01 and no others", () => {
  expect(toEvent({ ...event, extra: true })).toStrictEqual(event);
});

test.each([
  { id: hex.toUpperCase() },
  { id: `${hex}\n` },
  { pubkey: [hex] },
  { created_at: 1.5 },
  { created_at: "1" },
  { kind: -1 },
  { kind: 65_536 },
  { tags: ["t"] },
  { tags: [["t", null]] },
  { content: undefined },
  { sig: hex },
])("toEvent refuses %j", (change) => {
  expect(toEvent({ ...event, ...change })).toBeUndefined();
});

test("no value crashes toEvent, and what it accepts survives JSON", () => {
  const anything = fc.anything({ withBigInt: true, withNullPrototype: true, withBoxedValues: true, withMap: true });
  const nearly = fc
    .tuple(fc.constantFrom(...Object.keys(event)), anything)
    .map(([key, value]) => ({ ...event, [key]: value }));
  fc.assert(
    fc.property(fc.oneof(anything, nearly), (value) => {
      const accepted = toEvent(value);
      if (accepted) expect(toEvent(JSON.parse(JSON.stringify(accepted)))).toBeDefined();
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test("tags without a value are skipped", () => {
  const tags = [[], ["e"], ["e", ""], ["p", "x"], ["e", "a", "hint"], ["e", "b"]];
  expect(tagValues(tags, "e")).toEqual(["a", "b"]);
  expect([tagValue(tags, "e"), tagValue(tags, "d")]).toEqual(["a", undefined]);
});

test.each([
  ["1700000000", 1_700_000_000],
  ["12.9", 12],
  ["", undefined],
  ["0", undefined],
  ["soon", undefined],
  ["Infinity", undefined],
  ["1e999", undefined],
])("an expiration of %j is %s", (value, seconds) => {
  expect(expirationOf([["expiration", value]])).toBe(seconds);
});
