import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { defineRunner, JobError } from "../../src/index.js";
import { openShop } from "../payments/shop.js";
import { Programs } from "../support/processes.js";
import { makeNode, recordingLog } from "../support/rig.js";
import { connectSdk, MODES } from "./sdk-client.js";

const WAIT = { timeout: 20_000 };
const PICTURE = randomBytes(3000);
const text = { type: "string", required: true };
const tool = (options) => defineRunner({ ...options, meta: { tags: ["tool"] } });
const runners = () => [
  tool({
    name: "repeat",
    sockets: { in: { text, times: { type: "integer", default: 1 } } },
    run: ({ input }) => input.text.repeat(input.times),
  }),
  tool({
    name: "count",
    sockets: { in: { text }, out: { length: { type: "integer" } } },
    run: ({ input }) => `${input.text.length}`,
  }),
  tool({ name: "fortune", price: 5000, run: () => "Good" }),
  tool({ name: "tip", price: 2000, payment: "after", run: () => "Thanks" }),
  tool({ name: "broken", price: 3000, run: () => Promise.reject(new JobError("Out of order.")) }),
  tool({ name: "draw", sockets: { out: { picture: { type: "file", accept: ["image/png"] } } }, run: () => PICTURE }),
  tool({
    name: "wait",
    run(ctx) {
      ctx.progress("Waiting");
      return new Promise((resolve) => ctx.signal.addEventListener("abort", () => resolve("Late")));
    },
  }),
  defineRunner({ name: "untagged", run: () => "Hidden" }),
];

/** Returns the newest list of tools on the relay, once it passes the check. */
function announced(relay, check = (_event) => {}) {
  return vi.waitFor(async () => {
    const [event] = await query(relay, { kinds: [11317] });
    expect(event).toBeDefined();
    check(event);
    return event;
  }, WAIT);
}

async function query({ url }, filter) {
  const socket = new WebSocket(url);
  const events = [];
  await new Promise((resolve) => {
    socket.onopen = () => socket.send(JSON.stringify(["REQ", "query", filter]));
    socket.onmessage = ({ data }) => {
      const [type, , event] = JSON.parse(data);
      type === "EVENT" ? events.push(event) : resolve(0);
    };
  });
  socket.close();
  return events;
}

test.each(Object.keys(MODES))("ContextVM's client discovers the pool and calls its tools: %s", async (mode) => {
  const { join, nwc, relay, bank, pool } = await openShop();
  await join(runners(), nwc());
  const list = await announced(relay);
  expect(list.tags).toContainEqual(["cap", "tool:fortune", "5", "sats"]);
  const { client, call, pubkey } = await connectSdk(relay.url, list.pubkey, MODES[mode], (bolt11) =>
    bank.pay("customer", bolt11),
  );

  await client.ping();
  const { tools } = await client.listTools();
  expect(tools).toEqual(JSON.parse(list.content).tools);
  expect(tools.map(({ name }) => name)).toEqual(["broken", "count", "draw", "fortune", "repeat", "tip", "wait"]);
  expect((await call("repeat", { text: "a secret" })).content).toEqual([{ type: "text", text: "a secret" }]);
  expect((await call("fortune")).content).toEqual([{ type: "text", text: "Good" }]);
  expect((await call("tip")).content).toEqual([{ type: "text", text: "Thanks" }]);
  await vi.waitFor(() => expect(bank.payments.map(({ invoice }) => invoice.msats)).toEqual([5000, 2000]), WAIT);
  expect((await call("broken")).content[0].text).toMatch(/^Out of order\. You are owed 3000 msats/);
  expect((await call("draw")).content).toEqual([
    { type: "image", mimeType: "image/png", data: PICTURE.toString("base64") },
  ]);

  expect(await call("repeat", { text: 5 })).toMatchObject({
    isError: true,
    content: [{ text: 'Input "text" must be string.' }],
  });
  await expect(call("untagged")).rejects.toMatchObject({ code: -32602 });
  await expect(client.listPrompts()).rejects.toMatchObject({ code: -32601 });

  const stop = new AbortController();
  const onprogress = ({ message }) => message === "Waiting" && stop.abort();
  await expect(call("wait", {}, { signal: stop.signal, onprogress })).rejects.toThrow();
  await vi.waitFor(async () => {
    const { jobs } = await pool.admin.jobs({});
    expect(jobs.map(({ state }) => state)).toEqual(["cancelled", "result", "error", "result", "result", "result"]);
    expect(jobs.every((job) => job.customer === pubkey && job.encrypted === (mode !== "clear"))).toBe(true);
  }, WAIT);
  expect(JSON.stringify(await query(relay, { authors: [pool.pubkey] }))).not.toContain(pubkey);
});

test("large requests and results travel in chunks", async () => {
  const { join, nwc, relay, pool } = await openShop();
  await join(runners(), nwc());
  await announced(relay);
  const { client, call } = await connectSdk(relay.url, pool.pubkey, MODES.clear);

  expect((await call("repeat", { text: 'a"😀\n', times: 15_000 })).content[0].text).toBe('a"😀\n'.repeat(15_000));
  expect((await call("count", { text: "x".repeat(100_000) })).structuredContent).toEqual({ length: 100_000 });
  const withoutToken = await client.callTool({ name: "repeat", arguments: { text: "x", times: 100_000 } });
  expect(withoutToken).toMatchObject({ isError: true, content: [{ text: expect.stringContaining("progressToken") }] });
});

test("a wrapped result of 100 KB arrives", async () => {
  const { join, nwc, relay, pool } = await openShop();
  await join(runners(), nwc());
  await announced(relay);
  const { call } = await connectSdk(relay.url, pool.pubkey, MODES["kind 21059"]);
  expect((await call("repeat", { text: "x", times: 100_000 })).content[0].text).toBe("x".repeat(100_000));
});

test("a call gets its result when the pool is killed between the invoice and the payment", async () => {
  const { nwc, relay, bank } = await openShop();
  const programs = new Programs();
  onTestFinished(() => programs.close());
  const pool = await programs.pool({ NOSTR_RELAYS: relay.url, POOL_FILES_PORT: "0" });
  const env = { ...pool.address, ...nwc(), DATA_DIR: programs.dir() };
  await makeNode(...runners()).start({ env, log: recordingLog().log });
  await announced(relay);
  const { call } = await connectSdk(relay.url, pool.pubkey, MODES["kind 21059"], async (bolt11) => {
    await pool.end("SIGKILL");
    bank.pay("customer", bolt11);
    await programs.pool(pool.settings);
  });

  expect((await call("fortune")).content).toEqual([{ type: "text", text: "Good" }]);
  expect(bank.payments).toHaveLength(1);
}, 90_000);

test("a client claims the money for its failed calls as the error says, and names no job in public", async () => {
  const { join, nwc, relay, bank, pool, network } = await openShop();
  const programs = new Programs();
  onTestFinished(() => programs.close());
  await join(runners(), nwc());
  await announced(relay);
  const pay = (bolt11) => bank.pay("customer", bolt11);
  const { call, secretKey } = await connectSdk(relay.url, pool.pubkey, MODES["kind 21059"], pay);
  const errors = [await call("broken"), await call("broken")].map(({ content }) => content[0].text);
  const [, command = ""] = /`openagents (claim .*) ADDRESS`/.exec(errors[0]) ?? [];
  const args = [...command.split(" "), network.lightningAddress("home")];
  const env = { NOSTR_RELAYS: relay.url, DATA_DIR: programs.dir() };

  const keyless = await programs.command(args, env);
  expect(keyless).toMatchObject({ code: 1, output: expect.stringContaining("CUSTOMER_SECRET_KEY") });
  expect(await programs.command(args, { ...env, CUSTOMER_SECRET_KEY: secretKey })).toMatchObject({ code: 0 });
  await expect.poll(() => bank.balance("home"), WAIT).toBe(6000);
  const stored = JSON.stringify(await query(relay, { kinds: [7000] }));
  for (const error of errors) expect(stored).not.toContain(/id is (\w+)/.exec(error)?.[1]);
}, 60_000);

test("a file goes in as a data: URL, in one event or in chunks", async () => {
  const { join, relay, pool } = await openShop();
  const sockets = { in: { file: { type: "file", required: true } } };
  await join([tool({ name: "size", sockets, run: async ({ input }) => `${(await input.file.bytes()).length}` })]);
  await announced(relay);
  const { call } = await connectSdk(relay.url, pool.pubkey, MODES.clear);
  for (const size of [10, 100_000]) {
    const file = `data:image/png;base64,${randomBytes(size).toString("base64")}`;
    expect((await call("size", { file })).content).toEqual([{ type: "text", text: `${size}` }]);
  }
});

test("the announcement gains the tools of a node that joins", async () => {
  const { join, relay } = await openShop();
  const names = ({ content }) => JSON.parse(content).tools.map(({ name }) => name);
  await join([tool({ name: "one", run: () => "1" })]);
  await announced(relay, (event) => expect(names(event)).toEqual(["one"]));
  await join([tool({ name: "two", run: () => "2" })]);
  await announced(relay, (event) => expect(names(event)).toEqual(["one", "two"]));
});

test("with POOL_CONTEXTVM=false, a tool is neither announced nor served", async () => {
  const { join, relay, pool } = await openShop({ env: { POOL_CONTEXTVM: "false" } });
  await join([tool({ name: "one", run: () => "1" })]);
  const { client } = await connectSdk(relay.url, pool.pubkey, { ...MODES.clear, isStateless: true });
  await expect(client.ping({ timeout: 1000 })).rejects.toThrow("timed out");
  expect(await query(relay, { kinds: [11316, 11317] })).toEqual([]);
});
