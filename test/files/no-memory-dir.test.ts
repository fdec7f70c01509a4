import { readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { commandRunner, mcpRunners } from "../../runners/index.js";
import { nodeSettings } from "../../src/node/settings.js";
import { untilAnnounced } from "../../src/testing/announced.js";
import { runRunner } from "../../src/testing/index.js";
import { scratchDir } from "../support/rig.js";
import { copy, startFileRig } from "./rig.js";

// As on macOS, where /dev/shm does not exist and the temporary folder is on APFS.
vi.mock("node:fs", async (original) => ({ ...(await original()), statfsSync: () => ({ type: 26 }) }));
vi.mock("node:fs/promises", async (original) => ({ ...(await original()), statfs: async () => ({ type: 26 }) }));

const input = { file: new Blob(["secret"]) };
const USES = { "path()": (ctx) => ctx.input.file.path(), "tempDir()": (ctx) => ctx.tempDir() };

/** The test kit names a folder for its nodes, so this unsets that, as it is in production. */
async function startNode(runner, env = {}) {
  const rig = await startFileRig([]);
  const { lines } = await rig.join([runner], { NODE_MEMORY_DIR: "", ...env });
  await untilAnnounced(rig.client, [runner]);
  return { ...rig, lines };
}

test.for(Object.entries(USES))("%s fails an encrypted job, and the log says what to set", async ([, run]) => {
  const { ask, lines } = await startNode(copy({ run }));
  await expect(ask("copy", input, { encrypt: true })).rejects.toThrow("in memory");
  expect(lines.filter((line) => line.includes("NODE_MEMORY_DIR"))).toHaveLength(2);
  expect((await ask("copy", input, { encrypt: false })).content).toContain("openagents-job-");
});

test("an encrypted job that streams its file needs no such folder", async () => {
  const { ask } = await startNode(copy());
  expect(await (await ask("copy", input, { encrypt: true })).file.text()).toBe("secret");
});

test.for(Object.entries(USES))("%s is in NODE_MEMORY_DIR, and is removed", async ([, run]) => {
  const folder = realpathSync(scratchDir());
  const { ask } = await startNode(copy({ run }), { NODE_MEMORY_DIR: folder });
  expect((await ask("copy", input, { encrypt: true })).content).toContain(join(folder, "openagents-job-"));
  await expect.poll(() => readdirSync(folder)).toEqual([]);
});

test.runIf(process.platform === "linux")("a NODE_MEMORY_DIR that is on a disk gets a warning", async () => {
  const { lines } = await startNode(copy(), { NODE_MEMORY_DIR: scratchDir() });
  expect(lines.join()).toContain("is not a tmpfs");
});

test("a NODE_MEMORY_DIR that is gone, as a RAM disk is after a reboot, is an error at the start", () => {
  expect(() => nodeSettings({ NODE_MEMORY_DIR: join(scratchDir(), "gone") })).toThrow(/NODE_MEMORY_DIR.*ENOENT/);
});

test("the test kit, which only its own user can call, needs no set-up", async () => {
  vi.stubEnv("TMPDIR", scratchDir());
  onTestFinished(() => void vi.unstubAllEnvs());
  const runner = () => copy({ run: USES["path()"] });
  const { ask } = await startFileRig([runner()]);
  expect((await ask("copy", input, { encrypt: true })).content).toContain(process.env.TMPDIR);
  expect((await runRunner(runner(), input, { encrypt: true })).result).toContain(process.env.TMPDIR);
});

describe("a served program, which may write to a temporary file whatever it is given", () => {
  async function mcp() {
    const command = [process.execPath, join(import.meta.dirname, "../runners/serve/mcp-server.js"), "2"];
    const { runners, close } = await mcpRunners({ command, tools: ["scratch"] });
    onTestFinished(close);
    return runners[0];
  }
  const PROGRAMS = Object.entries({ mcp, command: () => commandRunner({ name: "scratch", command: "mktemp" }) });

  test.for(PROGRAMS)("stops the node's start with what to set: %s", async ([, make]) => {
    await expect(startNode(await make())).rejects.toThrow(/"scratch".*Set NODE_MEMORY_DIR/);
  });

  test.for(PROGRAMS)("writes to the node's NODE_MEMORY_DIR: %s", async ([, make]) => {
    const folder = realpathSync(scratchDir());
    const { ask } = await startNode(await make(), { NODE_MEMORY_DIR: folder });
    expect((await ask("scratch", { text: "secret" }, { encrypt: true })).content).toContain(folder);
  });

  test.for(PROGRAMS)("needs no set-up in the test kit: %s", async ([, make]) => {
    expect((await runRunner(await make(), { text: "secret" }, { encrypt: true })).result).toContain("openagents-job-");
  });
});
