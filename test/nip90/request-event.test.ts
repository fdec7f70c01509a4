import { expect, test } from "vitest";
import { buildRequestEvent } from "../../src/nip90/request-event.js";

const provider = "a".repeat(64);
const order = { provider, now: 7500, nonce: "n" };
const encrypt = (text: string) => `sealed ${text}`;
const input = ["i", "secret", "text"];

test("dates and addresses a draft, and the customer's tags replace the draft's", async () => {
  const tags = [input, ["p", provider.toUpperCase()], ["p", ""], ["relays", "wss://theirs"], ["nonce", "fixed"]];
  const draft = { kind: 5003, created_at: 1, tags, content: "c" };
  expect(await buildRequestEvent(draft, { ...order, tags: [["relays", "wss://ours"]] })).toEqual({
    kind: 5003,
    created_at: 7,
    tags: [input, ["p", provider], ["relays", "wss://ours"], ["nonce", "n"]],
    content: "c",
  });
});

test("encrypts every tag that routing does not need", async () => {
  const hidden = [input, ["param", "k", "secret"], ["output", "secret"], ["about", "secret"]];
  const draft = { kind: 5003, tags: [...hidden, ["expiration", "9"], ["encrypted"]] };
  expect(await buildRequestEvent(draft, { ...order, encrypt })).toMatchObject({
    tags: [
      ["expiration", "9"],
      ["p", provider],
      ["nonce", "n"],
      ["encrypted", "true"],
    ],
    content: encrypt(JSON.stringify(hidden)),
  });
});

test.each([
  ...[0, 1, 5, 4999, 6000, 22242, 5000.5].map((kind) => [{ kind }, {}, "is not a job request"]),
  [{ tags: [["p", "b".repeat(64)]] }, {}, "a key other than"],
  [{ tags: [["encrypted"]] }, {}, "Turn encryption on"],
  [{}, { encrypt, provider: undefined }, "Name it"],
  [{ content: "secret" }, { encrypt }, "cannot be encrypted"],
] as [object, object, string][])("refuses %j", async (draft, terms, message) => {
  await expect(buildRequestEvent({ kind: 5003, tags: [], ...draft }, { ...order, ...terms })).rejects.toThrow(message);
});
