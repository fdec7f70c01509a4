import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { type JobContext, JobError } from "../../src/index.js";
import { statusOf } from "../support/customer.js";
import { openMarket, text } from "./market.js";

const ECHO = ["param", "run-on", "echo"];

function chatty(ctx: JobContext) {
  const data = ctx.getJobInputs().map(({ data }) => data);
  ctx.progress(`SECRET progress`);
  ctx.partial(`SECRET partial`);
  if (ctx.getJobParamValue("fail")) throw new JobError("SECRET error");
  return `[${data}]`;
}

describe.each(["nip04", "nip44"] as const)("in %s", (scheme) => {
  test("all answers come in that scheme, and nothing is in clear on the relay, on disk or in the log", async () => {
    const { customer, provider, send, answers, relay, dataDir, lines } = await openMarket({ run: chatty });
    const ask = (...tags: string[][]) => send(customer.encryptedRequest(provider, [ECHO, ...tags], scheme));
    const parent = await ask(text("SECRET input"), ["about", "SECRET description"]);
    const child = await ask(["i", parent.id, "job"], ["param", "key", "SECRET param"]);
    const failing = await ask(["param", "fail", "SECRET"]);
    const refused = await ask(["i", "SECRET", "event"]);

    const read = (request: typeof parent) => answers(request).map((event) => customer.decrypt(event));
    expect(read(child)).toEqual(
      expect.arrayContaining([
        "[[SECRET input]]",
        '[["status","processing","SECRET progress"]]',
        '[["status","partial","SECRET partial"]]',
        '[["status","success"]]',
      ]),
    );
    expect(read(failing)).toContain('[["status","error","SECRET error"]]');
    expect(read(refused)).toEqual([expect.stringContaining("must be an event id")]);
    for (const event of [parent, child, failing, refused].flatMap((request) => answers(request))) {
      expect(event.content.includes("?iv=")).toBe(scheme === "nip04");
      expect(event.tags).toContainEqual(["encrypted", "true"]);
      expect(event.tags).toContainEqual(["p", customer.pubkey]);
      if (event.kind === 7000) expect(event.tags).toContainEqual(["status", statusOf(event)]);
    }
    // The write-ahead log has every state that the database has been in.
    const disk = readdirSync(dataDir)
      .map((file) => readFileSync(join(dataDir, file), "latin1"))
      .join();
    expect(disk.includes(child.id)).toBe(true);
    const places = { disk, relay: JSON.stringify(relay.received), log: lines.join() };
    expect(Object.entries(places).flatMap(([place, all]) => (/secret /i.test(all) ? [place] : []))).toEqual([]);
  });

  test("a result serves as an input only to an encrypted request by the same author", async () => {
    const { customer, author, provider, send, told, outcomes, runs } = await openMarket();
    const parent = await send(customer.encryptedRequest(provider, [ECHO, text("SECRET")], scheme));
    const [input, stranger] = [["i", parent.id, "job"], author()];
    const inClear = await send(customer.request("echo", [input]));
    const byStranger = await send(stranger.encryptedRequest(provider, [ECHO, input], scheme));
    const refusal = [expect.stringContaining("only its customer can use it")];
    expect(told(inClear)).toEqual(refusal);
    expect(outcomes(byStranger).map((event) => stranger.decrypt(event))).toEqual(refusal);
    expect(runs).toEqual([parent.id]);
    const asEvent = await send(stranger.request("echo", [["i", parent.id, "event"]]));
    expect(told(asEvent)).toEqual([expect.stringContaining(parent.content)]);
  });

  test("a result of over 64 KiB arrives whole", async () => {
    const result = "é".repeat(40_000);
    const { customer, provider, send, outcomes } = await openMarket({ run: () => result });
    const request = await send(customer.encryptedRequest(provider, [ECHO], scheme));
    expect(outcomes(request).map((event) => customer.decrypt(event) === result)).toEqual([true]);
  });
});

test("a stranger who copies a ciphertext into a request learns nothing", async () => {
  const { customer, author, provider, send, told, runs } = await openMarket();
  const { content, tags } = customer.encryptedRequest(provider, [ECHO, text("SECRET")]);
  const copy = await send(author().sign(5003, tags, content));
  expect([told(copy), runs]).toEqual([[expect.stringContaining("is marked as encrypted, but")], []]);
});

test("a request that is encrypted for another provider is left alone, and is no input", async () => {
  const { customer, author, provider, send, answers, outcomes } = await openMarket();
  const theirs = await send(customer.encryptedRequest(author().pubkey, [ECHO]));
  const child = await send(customer.encryptedRequest(provider, [ECHO, ["i", theirs.id, "job"]]));
  expect(answers(theirs)).toEqual([]);
  expect(outcomes(child).map((event) => customer.decrypt(event))).toEqual([
    expect.stringContaining("for another provider"),
  ]);
});
