import { expect, onTestFinished, test, vi } from "vitest";
import { SetupError } from "../../src/index.js";
import { ConnectionLog } from "../../src/node/pool/connection-log.js";
import { nodeSettings } from "../../src/node/settings.js";
import { startPool } from "../../src/pool/index.js";
import { freePort } from "../support/processes.js";
import { makeNode, recordingLog, scratchDir, startRig } from "../support/rig.js";
import { gate, probe } from "./probe.js";

async function withoutPool() {
  const env = { DATA_DIR: scratchDir(), POOL_ADDRESS: "127.0.0.1", POOL_PORT: String(await freePort()) };
  return { env, ...recordingLog() };
}

test("with no settings, the pool is the public one, over TLS", () => {
  expect(nodeSettings({}).pool).toEqual({ addresses: ["playground.openagents.com:6021"], tls: {} });
});

test.each([
  [{ POOL_ADDRESS: "localhost" }, { addresses: ["localhost:5021"] }],
  [
    { POOL_ADDRESS: "::1", POOL_SSL: "TRUE" },
    { addresses: ["[::1]:5021"], tls: {} },
  ],
  [{ POOL_ADDRESS: "pool.example", POOL_PORT: "7", POOL_SSL: "false" }, { addresses: ["pool.example:7"] }],
  [{ POOL_ADDRESS: " Embedded " }, "embedded"],
])("%j means the pool %j", (env, pool) => {
  expect(nodeSettings(env).pool).toEqual(pool);
});

test("a bad setting stops the start before init, and a secret's value is not shown", async () => {
  const options = await withoutPool();
  const init = vi.fn();
  const start = (env: object) => makeNode(probe({ init })).start({ ...options, env: { ...options.env, ...env } });
  await expect(start({ POOL_PORT: "high" })).rejects.toThrow(/POOL_PORT is "high".*from 1 to 65535/);
  await expect(start({ NODE_TOKEN: "hunter2" })).rejects.toThrow(/^NODE_TOKEN (?!.*hunter2).*secret key/);
  expect(init).not.toHaveBeenCalled();
});

test("a throw in init stops the start", async () => {
  const node = makeNode(probe({ init: () => Promise.reject(new Error("no model")) }));
  await expect(node.start(await withoutPool())).rejects.toThrow("no model");
});

test("a node needs a runner, starts once, and takes no runner after that", async () => {
  const options = await withoutPool();
  await expect(makeNode().start(options)).rejects.toThrow(/no runner/);
  const { node } = await (await startRig()).join([probe()]);
  await expect(node.start(options)).rejects.toThrow(/starts once/);
  expect(() => node.registerRunner(probe({}, { meta: { name: "Late" } }))).toThrow(/before the node starts/);
});

test("the settings take precedence over the node's meta", async () => {
  const { node } = await (await startRig()).join([probe()], { NODE_NAME: "Renamed", NODE_VERSION: "2" });
  expect(node.getMeta()).toEqual({ name: "Renamed", description: "For tests", version: "2" });
});

test("start() waits for a pool that comes later", async () => {
  const { relay, customer } = await startRig();
  const options = await withoutPool();
  const joined = vi.fn();
  const started = makeNode(probe()).start(options).then(joined);
  await expect.poll(() => options.lines.join()).toContain("cannot be reached");
  expect(joined).not.toHaveBeenCalled();

  const env = { DATA_DIR: scratchDir(), NOSTR_RELAYS: relay.url, POOL_GRPC_BINDING_PORT: options.env.POOL_PORT };
  const pool = await startPool({ env, log: recordingLog().log });
  onTestFinished(() => pool.close());
  await started;
  expect((await customer.ask(customer.request("probe"))).pubkey).toBe(pool.pubkey);
});

test("stop() ends a start() that has found no pool", async () => {
  const options = await withoutPool();
  const node = makeNode(probe());
  const started = node.start(options);
  await expect.poll(() => options.lines.join()).toContain("cannot be reached");
  await node.stop();
  await expect(started).resolves.toBeUndefined();
});

test("each kind of failure to join is logged once, until the node has joined again", () => {
  const { log, lines } = recordingLog();
  const status = new ConnectionLog("pool.example:1", log);
  for (const error of [new Error("refused"), new Error("timed out"), new SetupError("no"), new SetupError("no")]) {
    status.dropped(error);
  }
  status.joined("key");
  status.dropped(new Error("reset"));
  expect(lines.map((line) => JSON.parse(line).msg)).toEqual([
    expect.stringMatching(/pool\.example:1 cannot be reached \(refused\).*npm start.*POOL_ADDRESS=embedded/),
    expect.stringContaining("refuses this node (no)"),
    "Joined the pool at pool.example:1.",
    expect.stringMatching(/cannot be reached \(reset\)\. Running jobs go on/),
  ]);
});

test("loop is called again after a throw, never overlaps itself, and ends with the node", async () => {
  const { join, customer } = await startRig();
  const { open, opened } = gate();
  const loop = vi.fn(() => opened).mockRejectedValueOnce(new Error("tripped"));
  const { node, lines } = await join([probe({ loop })], { NODE_TPS: "1000" });
  await expect.poll(() => loop.mock.calls.length).toBe(2);
  await customer.ask(customer.request("probe"));
  expect(loop).toHaveBeenLastCalledWith(node);
  expect(lines.join()).toContain("tripped");

  await node.stop();
  open();
  await join([probe()]);
  await customer.ask(customer.request("probe"));
  expect(loop).toHaveBeenCalledTimes(2);
});
