import { generateSecretKey } from "nostr-tools/pure";
import { describe, expect, test } from "vitest";
import { parseReply } from "../../src/nip90/reply.js";
import { Identity } from "../../src/nostr/identity.js";

const provider = new Identity(generateSecretKey());
const customer = new Identity(generateSecretKey());
const decrypt = (ciphertext: string) => customer.decrypt(provider.pubkey, ciphertext);
const event = (kind: number, tags: string[][], content = "") => provider.sign({ kind, tags, content, created_at: 7 });
const lightning = { currency: "bitcoin", protocol: "lightning" };

test("reads a result", async () => {
  const result = event(
    6003,
    [
      ["d", "node"],
      ["amount", "21", "lnbc1"],
    ],
    "done",
  );
  expect(await parseReply(result)).toEqual({
    type: "result",
    id: result.id,
    provider: provider.pubkey,
    node: "node",
    timestamp: 7000,
    content: "done",
    charge: { amount: 21, bolt11: "lnbc1", ...lightning },
  });
});

test.each([
  [[["status", "log", "in the tag"]], "", { status: "log", text: "in the tag" }],
  [[["status", "Error"]], "in the content", { status: "error", text: "in the content" }],
  [[["status", "partial", "half"]], "sample", { status: "partial", text: "sample" }],
  [[["status"], ["sequence", "3"]], "", { status: "", text: "", sequence: 3 }],
  [[["amount", "5"]], "", { charge: { amount: 5, bolt11: undefined, ...lightning } }],
  [[["amount", "5", "x", "usd", "card"]], "", { charge: { amount: 5, currency: "usd", protocol: "card" } }],
  ...["", "0", "-1", "1.5", "1e3", "9".repeat(20)].map((text) => [[["amount", text]], "", { charge: undefined }]),
] as [string[][], string, object][])("reads feedback with the tags %j", async (tags, content, reply) => {
  expect(await parseReply(event(7000, tags, content))).toMatchObject({ type: "feedback", ...reply });
});

describe.each(["nip04", "nip44"] as const)("under %s", (scheme) => {
  const sealed = (kind: number, tags: string[][], text: string) =>
    event(kind, tags, provider.encrypt(customer.pubkey, text, scheme));

  test.each(["", "x", '[["status","error"]]', "é".repeat(300_000)])("opens result %#, marked or not", async (text) => {
    expect(await parseReply(sealed(6003, [], text), decrypt)).toMatchObject({ type: "result", content: text });
  });

  test.each([
    [[["status", "error"]], '[["status","error","why"]]', { status: "error", text: "why" }],
    [[], '[["status","payment-required"],["amount","9"],["content","Pay"]]', { text: "Pay", charge: { amount: 9 } }],
    [[["status", "processing"]], "plain words", { status: "processing", text: "plain words" }],
    [[["status", "partial"]], '[["e","id"]]', { status: "partial", text: '[["e","id"]]' }],
  ])("opens feedback %#", async (tags, text, reply) => {
    expect(await parseReply(sealed(7000, tags, text), decrypt)).toMatchObject(reply);
  });

  test("leaves a ciphertext alone if the request was in clear", async () => {
    const result = sealed(6003, [["encrypted"]], "x");
    expect(await parseReply(result)).toMatchObject({ content: result.content });
  });
});

test("reads a clear text that is marked as encrypted", async () => {
  const feedback = event(7000, [["status", "error"], ["encrypted"]], "Cannot decrypt");
  expect(await parseReply(feedback, decrypt)).toMatchObject({ text: "Cannot decrypt" });
});

test("never gives a ciphertext as the result of an encrypted request", async () => {
  const result = event(6003, [], provider.encrypt(provider.pubkey, "x", "nip44"));
  await expect(parseReply(result, decrypt)).rejects.toThrow("another key");
});
