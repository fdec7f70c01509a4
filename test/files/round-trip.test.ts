import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { ProviderFiles } from "../../src/client/provider-files.js";
import { bytesOf, digestOf } from "../../src/files/bytes.js";
import { defineRunner } from "../../src/index.js";
import { resultContent } from "../../src/mcp/result-content.js";
import { startNetwork } from "../../src/testing/index.js";
import { scratchDir } from "../support/rig.js";
import { copy, echo, sha256, startBlossom, startFileRig } from "./rig.js";

const LONG = `\ufeff${'é"😀\n'.repeat(60_000)}`;
const OUTSIDE_ONLY = { POOL_FILES_PORT: "" };

describe.for([false, true])("with encrypt: %s", (encrypt) => {
  test("a 100 MB file goes to a runner and comes back", { timeout: 180_000 }, async () => {
    const { ask } = await startFileRig([copy()]);
    const file = new File(Array(100).fill(new Blob([randomBytes(1e6)])), "big.wav", { type: "audio/wav" });
    const moved = { upload: 0, download: 0 };
    const onTransfer = ({ direction, bytes }) => Object.assign(moved, { [direction]: bytes });
    const result = await ask("copy", { file }, { encrypt, onTransfer });
    expect(result.file).toMatchObject({ name: "big.wav", type: "audio/wav", size: 1e8 });
    expect(await digestOf(bytesOf(result.file.stream()))).toEqual(await digestOf(bytesOf(file.stream())));
    expect(moved.upload).toBeGreaterThanOrEqual(1e8);
    expect(moved.download).toBe(1e8);
  });

  test("long texts stay texts as inputs, params, results, job inputs and sub-jobs", async () => {
    const outer = defineRunner({ name: "outer", run: async (ctx) => `${(await ctx.call("long")) === LONG}` });
    const { ask, call } = await startFileRig([echo(), outer, defineRunner({ name: "long", run: () => LONG })]);
    for (const [text, tail] of [
      ["é".repeat(513), ""],
      [LONG, ""],
      ["a", LONG],
    ]) {
      const { content, file } = await ask("echo", { text, tail }, { encrypt });
      expect([content === text + tail, file]).toEqual([true, undefined]);
    }
    const first = await call("long", {}, { encrypt });
    expect((await ask("echo", { text: first, tail: "!" }, { encrypt })).content === `${LONG}!`).toBe(true);
    expect((await ask("outer", {}, { encrypt })).content).toBe("true");
  });

  test("a text that looks like a link stays as it is", async () => {
    const { ask, url } = await startFileRig([echo()]);
    const text = `${url}/${"a".repeat(64)}#as=param&x=${"a".repeat(64)}`;
    const { content, file } = await ask("echo", { text, tail: text }, { encrypt });
    expect([content, file]).toEqual([text + text, undefined]);
  });

  test("a file result is the next job's input", async () => {
    const { ask, call } = await startFileRig([copy()]);
    const first = await call("copy", { file: new Blob(["one"]) }, { encrypt });
    const second = await ask("copy", { file: first }, { encrypt });
    expect(await (await ask("copy", { file: second.file }, { encrypt })).file.text()).toBe("one");
  });
});

test("a public result has its URL as content and an imeta tag, and the provider says where to upload", async () => {
  const { ask, query, url, pool } = await startFileRig([copy()]);
  const bytes = randomBytes(10);
  const { id } = await ask("copy", { file: new Blob([bytes], { type: "image/png" }) }, { encrypt: false });
  const [event] = await query({ ids: [id] });
  expect(event.content).toBe(`${url}/${sha256(bytes)}.png`);
  expect(event.tags).toContainEqual(["imeta", `url ${event.content}`, "m image/png", `x ${sha256(bytes)}`, "size 10"]);
  expect((await query({ kinds: [10_063], authors: [pool.pubkey] }))[0].tags).toContainEqual(["server", url]);
});

test("an encrypted job's file and key are in clear neither on the relay nor on a disk", async () => {
  const secret = "top-secret ".repeat(100);
  let onNode = "";
  const run = async (ctx) => {
    await ctx.input.file.text();
    onNode = readdirSync(temp, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1"))
      .join();
    return ctx.input.file;
  };
  const { ask, query, dataDir, poolLines } = await startFileRig([copy({ run })]);
  const temp = scratchDir();
  vi.stubEnv("TMPDIR", temp);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { file, content } = await ask("copy", { file: new File([secret], "top-secret.txt") }, { encrypt: true });
  expect(await file.text()).toBe(secret);
  const key = /key=(\w{64})/.exec(file.toJSON())[1];
  const events = await query({});
  const stored = readdirSync(dataDir).map((name) => readFileSync(join(dataDir, name), "latin1"));
  const all = [JSON.stringify(events), await (await fetch(content)).text(), onNode, ...stored, ...poolLines].join();
  expect(onNode.length).toBeGreaterThan(secret.length);
  expect([all.includes("top-secret"), all.includes(key)]).toEqual([false, false]);
  await expect(ask("copy", { file }, { encrypt: false })).rejects.toThrow("would publish");
});

test("a temporary path lasts until the run is over", async () => {
  let path = "";
  const run = async ({ input }) => {
    path = await input.file.path();
    return readFileSync(path, "utf8");
  };
  const { ask } = await startFileRig([copy({ run })]);
  expect((await ask("copy", { file: "data:audio/wav;base64,aGk=" })).content).toBe("hi");
  expect(path).toMatch(/\.wav$/);
  await expect.poll(() => existsSync(path)).toBe(false);
});

test("a URL on loopback is not dialled for a customer, nor for a provider on a public relay", async () => {
  const other = await startBlossom();
  const { ask } = await startFileRig([copy()]);
  await expect(ask("copy", { file: `${other.url}/${"a".repeat(64)}` })).rejects.toThrow("not a public address");
  const deps = { relays: { urls: ["wss://relay.invalid"] }, clock: systemClock };
  const { file } = await new ProviderFiles("", {}, deps).resultOf({ url: other.url }, new AbortController().signal);
  await expect(file.text()).rejects.toThrow("not a public address");
  expect(other.requests).toBe(0);
});

test("a file past the limit is refused before it is sent or fetched", async () => {
  const big = defineRunner({ name: "big", run: () => Buffer.alloc(1001) });
  const { ask } = await startFileRig([copy(), big], { limits: { fileBytes: 1000 } });
  const file = new Blob([Buffer.alloc(1001)]);
  await expect(ask("copy", { file })).rejects.toMatchObject({
    code: "invalid",
    message: expect.stringMatching(/1000/),
  });
  await expect(ask("big", {})).rejects.toThrow("The result is larger than the limit of 1000 bytes.");
  const result = await ask("copy", { file: file.slice(1) }, { maxFileBytes: 999 });
  await expect(result.file.bytes()).rejects.toMatchObject({ code: "transfer-failed" });
});

test("MCP gets an image as a block, and other files as links unless they are encrypted", async () => {
  const { ask } = await startFileRig([copy()]);
  const contentOf = async (type: string, encrypt = false) =>
    resultContent(await ask("copy", { file: new Blob(["hi"], { type }) }, { encrypt }));
  expect(await contentOf("image/png")).toEqual([{ type: "image", mimeType: "image/png", data: "aGk=" }]);
  expect(await contentOf("audio/wav")).toEqual([{ type: "audio", mimeType: "audio/wav", data: "aGk=" }]);
  expect(await contentOf("application/zip")).toMatchObject([{ type: "resource_link", size: 2 }]);
  expect(await contentOf("application/zip", true)).toMatchObject([{ type: "resource", resource: { blob: "aGk=" } }]);
});

describe("outside servers", () => {
  test("are tried in turn, for inputs and results, and the customer checks the hash", async () => {
    const [full, good] = [await startBlossom("full"), await startBlossom()];
    const env = { ...OUTSIDE_ONLY, BLOSSOM_SERVERS: `${full.url}, ${good.url}/` };
    const { ask } = await startFileRig([copy(), echo()], { env });
    const bytes = randomBytes(700_000);
    const { content, file } = await ask("copy", { file: new Blob([bytes]) }, { encrypt: false });
    expect(content).toContain(good.url);
    expect(sha256(await file.bytes())).toBe(sha256(bytes));
    expect((await ask("echo", { text: LONG })).content === LONG).toBe(true);
    good.fault = "corrupt";
    await expect(file.bytes()).rejects.toThrow("do not match its hash");
    await expect(ask("copy", { file: new Blob(["hi"]) }, { encrypt: false })).rejects.toThrow("do not match its hash");
  });

  test.for([
    ["slow", "it was silent for 1 s"],
    ["full", "it answered 507 (The disk is full)"],
    ["corrupt", "gave back other bytes"],
  ] as const)("one that is %s fails a paid job, whose money goes back", async ([fault, reason]) => {
    const server = await startBlossom(fault);
    const paid = defineRunner({ name: "paid", price: 5000, run: () => randomBytes(600_000) });
    const options = { env: { ...OUTSIDE_ONLY, BLOSSOM_SERVERS: server.url }, limits: { fileStallSeconds: 1 } };
    const { ask, pool, network } = await startFileRig([paid], options);
    const before = network.bank.balance("customer");
    await expect(ask("paid", {}, { budget: 5000 })).rejects.toThrow(reason);
    await expect
      .poll(async () => (await pool.admin.payments()).payments)
      .toMatchObject([{ msats: 5000, state: "refunded" }]);
    expect(network.bank.balance("customer")).toBe(before);
  });
});

describe("with nowhere to keep files", () => {
  test("a runner that declares one does not start, and a long text is tried inline", async () => {
    const { join, ask } = await startFileRig([defineRunner({ name: "long", run: () => LONG })], { env: OUTSIDE_ONLY });
    await expect(join([copy()])).rejects.toThrow(/"copy" has a file socket.*BLOSSOM_SERVERS.*POOL_FILES_PORT/);
    await expect(ask("long", {})).rejects.toThrow("too large");
  });
});

test("POOL_MAX_EVENT_BYTES keeps a longer text in its event", async () => {
  const server = await startBlossom();
  const env = { ...OUTSIDE_ONLY, BLOSSOM_SERVERS: server.url, POOL_MAX_EVENT_BYTES: "200000" };
  const { client, join, close } = await startNetwork({ env });
  onTestFinished(close);
  await join([defineRunner({ name: "long", run: () => "a".repeat(100_000) })]);
  const { content } = await (await client.call(await client.find("long"), {}, { encrypt: false })).result();
  expect([content.length, server.requests]).toEqual([100_000, 0]);
});
