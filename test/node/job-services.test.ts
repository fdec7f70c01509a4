import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { AddressGuard, defineRunner, type JobContext, type NostrEvent } from "../../src/index.js";
import { startPool } from "../../src/pool/index.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { makeNode, recordingLog, scratchDir, startRig } from "../support/rig.js";
import { probe, text, textOf } from "./probe.js";

const names = (actions: { name: string }[]) => actions.map(({ name }) => name).sort();

test("the pool's cache is shared by a node's processes, and by no other node", async () => {
  const { join, customer } = await startRig();
  const NODE_TOKEN = randomBytes(32).toString("hex");
  async function set(ctx: JobContext) {
    await ctx.cacheSet("k", "near");
    await ctx.cacheSet("k", { far: true }, 2, 0, false);
    return get(ctx);
  }
  const get = (ctx: JobContext) =>
    Promise.all([ctx.cacheGet("k"), ctx.cacheGet("k", 2, false), ctx.cacheGet("k", 3, false)]);
  await join([defineRunner({ name: "set", run: set })], { NODE_TOKEN });
  await join([defineRunner({ name: "twin", run: get })], { NODE_TOKEN });
  await join([defineRunner({ name: "other", run: get })]);
  const ask = async (name: string) => JSON.parse((await customer.ask(customer.request(name))).content);
  expect(await ask("set")).toEqual(["near", { far: true }, null]);
  expect(await ask("twin")).toEqual([null, { far: true }, null]);
  expect(await ask("other")).toEqual([null, null, null]);
});

test("a disk passes to another node by its URL, and an encrypted job's gets a key", async () => {
  const { join, customer, pool } = await startRig();
  async function write(ctx: JobContext) {
    const disk = await ctx.createStorage();
    await disk.writeUTF8("gone.txt", "gone");
    await disk.delete("gone.txt");
    const file = await disk.openWriteStream("/a/b.txt");
    file.write("in ");
    file.write("parts");
    await file.close();
    return disk.getUrl();
  }
  async function read(ctx: JobContext) {
    const disk = await ctx.openStorage(textOf(ctx) ?? "");
    return `${await disk.list()}: ${await readText(await disk.openReadStream("a/b.txt"))}`;
  }
  await join([defineRunner({ name: "write", run: write })]);
  await join([defineRunner({ name: "read", run: read })]);
  const plain = (await customer.ask(customer.request("write"))).content;
  const keyed = customer.decrypt(
    await customer.ask(customer.encryptedRequest(pool.pubkey, [["param", "run-on", "write"]])),
  );
  expect([plain, keyed].map((url) => url.includes("?key="))).toEqual([false, true]);
  for (const url of [plain, keyed])
    expect((await customer.ask(customer.request("read", text(url)))).content).toBe("/a/b.txt: in parts");
});

test("ctx.fetch dials only what the guard allows, and ends with its job or its request's signal", async () => {
  const { pool, join, customer } = await startRig();
  const open = new Set<string>();
  const server = createServer(({ url = "" }, response) => {
    open.add(url);
    response.on("close", () => open.delete(url));
    if (url === "/page") response.end("hello");
  });
  let connections = 0;
  server.on("connection", () => connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const at = (path: string) => text(`http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`);
  const run = async (ctx: JobContext) => (await ctx.fetch(textOf(ctx) ?? "")).text();

  await join([defineRunner({ name: "guarded", run: (ctx) => run(ctx).catch(() => "refused") })]);
  expect((await customer.ask(customer.request("guarded", at("/page")))).content).toBe("refused");
  expect(connections).toBe(0);

  const impatient = (ctx: JobContext) =>
    ctx.fetch(new Request(textOf(ctx) ?? "", { signal: AbortSignal.abort() })).catch(({ name }) => name);
  await makeNode(probe({ run }), defineRunner({ name: "impatient", run: impatient })).start({
    env: { DATA_DIR: scratchDir(), POOL_ADDRESS: "127.0.0.1", POOL_PORT: String(pool.port) },
    log: recordingLog().log,
    guard: new AddressGuard({ isPublic: () => true }),
  });
  expect((await customer.ask(customer.request("probe", at("/page")))).content).toBe("hello");
  expect((await customer.ask(customer.request("impatient", at("/page")))).content).toBe("AbortError");
  const request = await customer.publish(customer.request("probe", at("/never")));
  await expect.poll(() => [...open]).toEqual(["/never"]);
  await customer.publish(customer.sign(5, [["e", request.id]]));
  await expect.poll(() => [...open]).toEqual([]);
});

test("a job discovers actions nearby and on other pools, and calls one of those with encryption", async () => {
  const { join, customer, relay, pool } = await startRig();
  const env = { DATA_DIR: scratchDir(), NOSTR_RELAYS: relay.url, POOL_GRPC_BINDING_PORT: "0" };
  const other = await startPool({ env, log: recordingLog().log });
  onTestFinished(() => other.close());
  const sockets = { in: { text: { type: "string", required: true } } } as const;
  const far = (ctx) => `${ctx.input.text} ${ctx.getJob().encrypted}`;
  await join([defineRunner({ name: "far", meta: { kind: 5050, tags: ["tool"] }, sockets, run: far })], {
    POOL_PORT: String(other.port),
  });
  async function run(ctx: JobContext) {
    await expect.poll(async () => names(await ctx.discoverActions())).toEqual(["far", "near", "probe"]);
    const [action] = await ctx.discoverActions({ filterByPools: [other.pubkey] });
    return [
      names(await ctx.discoverNearbyActions()),
      names(await ctx.discoverNearbyActions({ filterByKinds: [5003] })),
      names(await ctx.discoverActions({ filterByTags: ["tool"] })),
      names(await ctx.discoverActions({ filterByKindRanges: ["5040-5059"] })),
      action && (await ctx.call(action, { text: 'say "hi"' })),
    ];
  }
  await join([probe({ run }), defineRunner({ name: "near", meta: { kind: 5100, tags: ["tool"] }, run: () => "" })]);
  const result = await customer.ask(customer.encryptedRequest(pool.pubkey, [["param", "run-on", "probe"]]));
  expect(JSON.parse(customer.decrypt(result))).toEqual([
    ["near", "probe"],
    ["probe"],
    ["far", "near"],
    ["far"],
    'say "hi" true',
  ]);
});

test("waitForContents returns the results of as many providers as it waits for", async () => {
  const { join, customer, pool } = await startRig();
  async function run(ctx: JobContext) {
    const subJob = await ctx.sendJobRequest('{"kind":5003,"tags":[["param","run-on","own"],["min-workers","2"]]}');
    const tags = [
      ["e", subJob.id],
      ["p", pool.pubkey],
    ];
    const first = await ctx.waitForContent(subJob.id);
    const both = ctx.waitForContents(subJob, 2);
    await customer.publish(customer.sign(6003, tags, "theirs"));
    return [first, (await both).sort()];
  }
  await join([probe({ run }), defineRunner({ name: "own", run: () => "ours" })]);
  expect(JSON.parse((await customer.ask(customer.request("probe"))).content)).toEqual(["ours", ["ours", "theirs"]]);
});

test("node.subscribe yields each event once, catches up after a restart of the pool, and ends with the node", async () => {
  const { join, restart, customer } = await startRig();
  const note = (content: string, kind = 1) => customer.publish(customer.sign(kind, [], content));
  await note("older");
  await customer.publish(customer.sign(1, [], "oldest", 1));
  const { node } = await join([probe({})]);
  const heard: NostrEvent[] = [];
  const following = (async () => {
    for await (const event of node.subscribe({ kinds: [1], limit: 1 })) heard.push(event);
  })();
  const contents = () => heard.map(({ content }) => content).sort();
  await expect.poll(contents).toEqual(["older"]);
  await note("of another kind", 2);
  await note("live");
  await expect.poll(contents).toEqual(["live", "older"]);
  await restart(() => Promise.all([note("missed 1"), note("missed 2")]));
  await expect.poll(contents).toEqual(["live", "missed 1", "missed 2", "older"]);
  await node.stop(0);
  await following;
});

test("node.query waits while no relay answers, and does not take that for the end", async () => {
  const relay = new FaultyRelay();
  await relay.listen();
  onTestFinished(() => relay.close());
  const { join, customer } = await startRig({ env: { NOSTR_RELAYS: relay.url } });
  relay.add(customer.sign(1, [], "old", 1), customer.sign(1, [], "new", 2));
  const { node } = await join([probe({})]);
  let refusals = 0;
  relay.faults.refuseFilter = ({ kinds }) => (kinds?.includes(1) && ++refusals <= 4 ? "error: try later" : undefined);
  const contents: string[] = [];
  for await (const { content } of node.query({ kinds: [1] })) contents.push(content);
  expect(contents).toEqual(["new", "old"]);
});
