import { once } from "node:events";
import { expect, test } from "vitest";
import { secretKeySigner } from "../../src/client/index.js";
import { defineRunner, JobError, type JobRunner } from "../../src/index.js";
import { startRig } from "../support/rig.js";
import { makeClient, shout } from "./rig.js";

async function serve(runner: JobRunner) {
  const rig = await startRig();
  await rig.join([runner]);
  const client = makeClient({ relays: [rig.relay.url] });
  await expect.poll(() => client.actions()).toHaveLength(1);
  return { ...rig, client, action: await client.find(runner.getMeta().name) };
}

test("finds an action and calls it", async () => {
  const { client, action, pool } = await serve(shout());
  expect(action).toMatchObject({ name: "shout", provider: pool.pubkey });
  expect(await client.discover({ kinds: [5003] })).toMatchObject([{ name: "Test", pool: pool.pubkey }]);
  expect(await client.discover({ kinds: [5300] })).toEqual([]);
  const job = await client.call(action, { text: 'a"\n\0😀', times: 2 });
  expect(await job.result()).toMatchObject({ content: 'A"\n\0😀A"\n\0😀', provider: pool.pubkey });
});

test("identical calls at once are as many jobs", async () => {
  let runs = 0;
  const { client, action } = await serve(defineRunner({ name: "count", run: () => String(++runs) }));
  const results = await Promise.all([...Array(50)].map(async () => (await client.call(action, {})).result()));
  expect(new Set(results.map(({ content }) => content)).size).toBe(50);
});

test.each([false, "nip04", "nip44"] as const)("yields feedback and then an error (encrypt: %s)", async (encrypt) => {
  const heard = new AbortController();
  const runner = defineRunner({
    name: "slow",
    async run(ctx) {
      ctx.partial("secret half");
      await once(heard.signal, "abort");
      throw new JobError("secret reason");
    },
  });
  const { client, action } = await serve(runner);
  const job = await client.call(action, {}, { encrypt });
  const texts = [];
  for await (const { status, text } of job.feedback()) {
    if (status === "partial") heard.abort();
    if (text) texts.push(text);
  }
  expect(texts).toEqual(["secret half", "secret reason"]);
  await expect(job.result()).rejects.toMatchObject({ name: "CallError", code: "failed", message: "secret reason" });
});

test("encrypts with what the signer has", async () => {
  const { action, relay } = await serve(shout());
  const { nip44: _, ...older } = secretKeySigner();
  const job = await makeClient({ relays: [relay.url], signer: older }).call(
    action,
    { text: "hush" },
    { encrypt: true },
  );
  expect(job.request.content).toContain("?iv=");
  expect(JSON.stringify(job.request.tags)).not.toMatch(/hush|shout/);
  expect((await job.result()).content).toBe("HUSH");

  const bare = makeClient({ relays: [relay.url], signer: { ...older, nip04: undefined } });
  await expect(bare.call(action, { text: "hush" }, { encrypt: true })).rejects.toThrow("no nip44 or nip04");
});

test("an abort reaches the runner", async () => {
  const signals: AbortSignal[] = [];
  const run = ({ signal }: { signal: AbortSignal }) => signals.push(signal) && once(signal, "abort");
  const { client, action } = await serve(defineRunner({ name: "wait", run }));
  const wanted = new AbortController();
  const job = await client.call(action, {}, { signal: wanted.signal });
  await expect.poll(() => signals).toHaveLength(1);
  wanted.abort(new Error("enough"));
  await expect(job.result()).rejects.toThrow("enough");
  await client.close();
  await expect.poll(() => signals[0]?.aborted).toBe(true);
});

test.each([false, true])("a job stands for its result in the next (encrypt: %s)", async (encrypt) => {
  const { client, action } = await serve(shout());
  const first = await client.call(action, { text: "a", times: 2 }, { encrypt });
  const second = await client.call(action, { text: first, times: 3 }, { encrypt });
  expect((await second.result()).content).toBe("AAAAAA");
});

test.each([
  [{}, 'Input "text" is required'],
  [{ text: 1 }, 'Input "text" must be string'],
  [{ text: "a", txet: "b" }, "The inputs are: text, times"],
])("refuses the input %j", async (input, message) => {
  const { client, action } = await serve(shout());
  await expect(client.call(action, input)).rejects.toMatchObject({
    code: "invalid",
    message: expect.stringContaining(message),
  });
});
