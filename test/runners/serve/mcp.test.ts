import { readdirSync, realpathSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { mcpRunners } from "../../../runners/index.js";
import { runRunner, startNetwork } from "../../../src/testing/index.js";
import { recordingLog, scratchDir } from "../../support/rig.js";
import { AWKWARD, BYTES } from "./inputs.js";

const commandFor = (sdk) => [process.execPath, join(import.meta.dirname, "mcp-server.js"), sdk];

describe.each(["1", "2"])("a server made with version %s of the official SDK", (sdk) => {
  let served: Awaited<ReturnType<typeof mcpRunners>>;
  const runner = (name) => served.runners.find((one) => one.getMeta().name === name);
  const call = (name, input = {}, options = {}) => runRunner(runner(name), input, options);
  const state = async () => JSON.parse((await call("state")).result);
  beforeAll(async () => {
    vi.stubEnv("NWC", "secret");
    served = await mcpRunners({ command: commandFor(sdk), tools: "all", env: { MINE: "1" }, timeout: 10_000 });
    vi.unstubAllEnvs();
  });
  afterAll(() => served.close());

  test("gets any text as text, and none of our secrets", async () => {
    const text = `${AWKWARD.join("")}\n{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"die"}}\n`;
    expect((await call("echo", { text })).result).toBe(text);
    const { env } = await state();
    expect([env.includes("MINE"), env.includes("NWC")]).toEqual([true, false]);
  });

  test("has its schemas as sockets, and its progress as feedback", async () => {
    expect(runner("greet").getSockets().out).toEqual({ greeting: { type: "string" } });
    expect((await call("greet")).error).toContain('"user" is required');
    expect((await call("greet", { user: {} })).error).toContain("required property 'name'");
    expect(await call("greet", { user: { name: "A", email: "a@example.com" }, tree: { children: [] } })).toMatchObject({
      result: '{"greeting":"Hi AHi A"}',
      feedback: [{ text: "1 of 2" }, { text: "Nearly" }],
    });
  });

  test("keeps what a tool throws from the customer", async () => {
    const { error, cause } = await call("throw");
    expect([error, String(cause)]).toEqual([
      expect.not.stringContaining("hunter2"),
      expect.stringContaining("hunter2"),
    ]);
  });

  test("takes and gives files", async () => {
    const { file } = await call("mirror", { image: new Blob([BYTES]) });
    expect([file.type, new Uint8Array(await file.arrayBuffer())]).toEqual(["image/png", BYTES.toReversed()]);
  });

  test("is told of a cancellation, and is started again after it dies", async () => {
    const cancel = new AbortController();
    const waiting = call("wait", {}, { signal: cancel.signal });
    await expect.poll(state).toMatchObject({ waiting: 1 });
    cancel.abort();
    await waiting;
    await expect.poll(state).toMatchObject({ cancelled: 1 });
    expect(String((await call("die")).cause)).toContain("ended with code 1");
    expect(await state()).toMatchObject({ cancelled: 0 });
  });
});

test("only the named tools are served, and a server that fails to start says why", async () => {
  const { runners, close } = await mcpRunners({ command: commandFor("2"), tools: ["echo"] });
  close();
  expect(runners.map((runner) => runner.getMeta().name)).toEqual(["echo"]);
  await expect(mcpRunners({ command: commandFor("2"), tools: [] })).rejects.toThrow(/or say all.*echo, greet/);
  await expect(mcpRunners({ command: ["sh", "-c", "echo No key >&2"], tools: "all" })).rejects.toThrow("No key");
});

test("showErrors tells the customer a tool's error", async () => {
  const { runners, close } = await mcpRunners({ command: commandFor("2"), tools: ["refuse"], showErrors: true });
  onTestFinished(close);
  expect((await runRunner(runners[0], {})).error).toBe("Not that.");
});

test("what a server writes after an encrypted job is not logged", async () => {
  const [network, served] = await Promise.all([
    startNetwork(),
    mcpRunners({ command: commandFor("2"), tools: ["log"] }),
  ]);
  onTestFinished(network.close);
  onTestFinished(served.close);
  const { log, lines } = recordingLog();
  await network.join(served.runners, { log });
  const action = await network.client.find("log");
  for (const text of ["public", "other", "whisper", "last"])
    await (await network.client.call(action, { text }, { encrypt: text === "whisper" && "nip44" })).result();
  expect(lines.join()).toContain("After public");
  expect(lines.join()).not.toContain("whisper");
});

test("each of a server's processes has a private folder in memory, which goes with it", async () => {
  const env = { NODE_MEMORY_DIR: realpathSync(scratchDir()) };
  const { runners, close } = await mcpRunners({ command: commandFor("2"), tools: ["scratch", "die"] });
  onTestFinished(close);
  const [scratch, die] = runners;
  const folders = () => readdirSync(env.NODE_MEMORY_DIR);
  async function write() {
    const folder = dirname((await runRunner(scratch, { text: "secret" }, { encrypt: true, env })).result);
    expect([dirname(folder), statSync(folder).mode & 0o777]).toEqual([env.NODE_MEMORY_DIR, 0o700]);
    return folder;
  }
  const first = await write();
  rmSync(first, { recursive: true });
  expect(await write()).toBe(first);
  await runRunner(die, {}, { env });
  await expect.poll(folders).toEqual([]);
  await write();
  close();
  await expect.poll(folders).toEqual([]);
});

test("a job that times out does not wait for a server that hangs at its start", async () => {
  const script = `if [ -e "$0" ]; then sleep 100; else touch "$0"; exec "$@"; fi`;
  const command = ["sh", "-c", script, join(scratchDir(), "started"), ...commandFor("2")];
  const { runners, close } = await mcpRunners({ command, tools: ["die"] });
  onTestFinished(close);
  await runRunner(runners[0], {});
  const ctx = { input: {}, signal: AbortSignal.timeout(100), getJob: () => ({}) };
  await expect(runners[0].run(ctx)).rejects.toThrow("timeout");
});
