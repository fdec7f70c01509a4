import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, onTestFinished, test } from "vitest";
import { defineRunner } from "../../src/index.js";
import { startNetwork } from "../../src/testing/index.js";
import { makeClient } from "../client/rig.js";
import { COMMAND, ROOT } from "../support/processes.js";
import { makeNode, scratchDir } from "../support/rig.js";

const tool = (name, run, more = {}) => defineRunner({ name, meta: { tags: ["tool"] }, concurrency: 8, run, ...more });

async function serve(runners, ...flags: string[]) {
  const network = await startNetwork();
  onTestFinished(network.close);
  await network.join(runners);
  const args = [join(ROOT, COMMAND), "mcp", "-p", network.pool.pubkey, "-r", network.relay.url, ...flags];
  const env = { NWC: network.nwc("customer"), HOME: scratchDir() };
  async function connect() {
    const assistant = new Client({ name: "test", version: "1" });
    await assistant.connect(
      new StdioClientTransport({ command: process.execPath, args, env, cwd: scratchDir(), stderr: "ignore" }),
    );
    onTestFinished(() => assistant.close());
    return assistant;
  }
  return { ...network, connect, assistant: await connect() };
}

test("lists the chosen provider's tools, calls them with progress, and pays nothing by default", async () => {
  const sockets = { in: { text: { type: "string", required: true } } };
  const seen = [];
  const run = async (ctx) => {
    ctx.progress("working");
    await expect.poll(() => seen).toContain("working");
    return ctx.input.text.toUpperCase();
  };
  const runners = [
    tool("Shout", run, { sockets }),
    tool("paid", () => "", { price: 1000 }),
    tool("untagged", run, { meta: {} }),
  ];
  const { assistant, relay, bank } = await serve(runners);
  const other = await startNetwork({ env: { NOSTR_RELAYS: relay.url } });
  onTestFinished(other.close);
  await other.start(makeNode(tool("unchosen", run)));
  await expect.poll(() => makeClient({ relays: [relay.url] }).actions()).toHaveLength(4);

  const { tools } = await assistant.listTools();
  expect(tools.map(({ name }) => name).sort()).toEqual(["paid", "shout"]);
  expect(tools.find(({ name }) => name === "shout")?.inputSchema).toEqual({
    type: "object",
    properties: { text: { type: "string" } },
    required: ["text"],
  });
  const onprogress = ({ message }) => seen.push(message);
  expect(await assistant.callTool({ name: "shout", arguments: { text: "hi" } }, undefined, { onprogress })).toEqual({
    content: [{ type: "text", text: "HI" }],
    isError: false,
  });
  const failure = (text) => ({ isError: true, content: [{ text: expect.stringContaining(text) }] });
  expect(await assistant.callTool({ name: "shout" })).toMatchObject(failure('"text" is required'));
  expect(await assistant.callTool({ name: "paid" })).toMatchObject(failure("1000 msats"));
  await expect(assistant.callTool({ name: "untagged" })).rejects.toThrow("There is no tool");
  expect(bank.payments).toEqual([]);
});

test("the budget caps all calls together, in whichever folder a server is started", async () => {
  const { assistant, bank, connect } = await serve(
    [tool("paid", () => "sold", { price: 10_000 })],
    "--budget",
    "25000",
    "-e",
  );
  const results = await Promise.all([1, 2, 3].map(() => assistant.callTool({ name: "paid" })));
  expect(results.map(({ isError }) => isError).sort()).toEqual([false, false, true]);
  expect(await (await connect()).callTool({ name: "paid" })).toMatchObject({ isError: true });
  expect(bank.balance("provider")).toBe(20_000);
});

test("shows prices, and encrypts by default", async () => {
  const report = (ctx) => String(ctx.getJob().encrypted);
  const { assistant } = await serve([tool("paid", report, { price: 2000, description: "Sells" })], "--budget", "9000");
  expect((await assistant.listTools()).tools).toMatchObject([{ description: "Sells\n\nPrice of each call: 2 sats." }]);
  expect(await assistant.callTool({ name: "paid" })).toMatchObject({ content: [{ text: "true" }] });
});

test("cancelling a call, or leaving, cancels its job", async () => {
  const signals: AbortSignal[] = [];
  const run = ({ signal }) =>
    signals.push(signal) && new Promise((resolve) => signal.addEventListener("abort", resolve));
  const { assistant } = await serve([tool("slow", run)]);
  const cancel = new AbortController();
  for (const [at, end] of [() => cancel.abort(), () => assistant.close()].entries()) {
    const options = { signal: at === 0 ? cancel.signal : undefined };
    const call = assistant.callTool({ name: "slow" }, undefined, options).catch(() => "ended");
    await expect.poll(() => signals[at]?.aborted).toBe(false);
    await end();
    await expect.poll(() => signals[at]?.reason?.message).toContain("cancelled by its customer");
    expect(await call).toBe("ended");
  }
});

test("a tool's out sockets are its output schema, and its result is structured", async () => {
  const words = { type: "integer", required: true };
  const { assistant } = await serve([
    tool("bare", () => 4, { sockets: { out: { words } } }),
    tool("named", () => ({ words: 4 }), { sockets: { out: { words } } }),
    tool("several", () => ({ words: 4, top: "a" }), { sockets: { out: { words, top: { type: "string" } } } }),
    tool("unfit", () => "four", { sockets: { out: { words } } }),
  ]);
  const { tools } = await assistant.listTools();
  expect(tools.find(({ name }) => name === "bare")?.outputSchema).toEqual({
    type: "object",
    properties: { words: { type: "integer" } },
    required: ["words"],
  });
  expect(
    await Promise.all(["bare", "named", "several", "unfit"].map((name) => assistant.callTool({ name }))),
  ).toMatchObject([
    { structuredContent: { words: 4 } },
    { structuredContent: { words: 4 } },
    { structuredContent: { words: 4, top: "a" } },
    { isError: true, content: [{ text: "four" }, { text: expect.stringContaining("does not fit") }] },
  ]);
});
