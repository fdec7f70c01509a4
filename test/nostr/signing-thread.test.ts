import { generateSecretKey, verifyEvent } from "nostr-tools";
import { expect, onTestFinished, test } from "vitest";
import { Identity } from "../../src/nostr/identity.js";
import { SigningThread } from "../../src/nostr/signing-thread.js";

test.each([1, 30])("%d events at once, and one after them, are signed in order", async (count) => {
  const key = generateSecretKey();
  const identity = new Identity(key);
  const thread = new SigningThread(identity, key);
  onTestFinished(() => thread.close());
  const signed: string[] = [];
  const sign = async (content: string) => {
    const event = identity.hash({ kind: 1, created_at: 0, tags: [], content });
    if (verifyEvent({ ...event, sig: await thread.sign(event) })) signed.push(content);
  };
  const contents = Array.from({ length: count }, (_, index) => `${index}`);
  const burst = contents.map(sign);
  await new Promise((resolve) => setImmediate(resolve));
  await Promise.all([...burst, sign("last")]);
  expect(signed).toEqual([...contents, "last"]);
});
