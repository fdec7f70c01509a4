import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, statfsSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { DAY, HOUR } from "../../src/base/clock.js";
import { TempFolder } from "../../src/node/context/files/temp-folder.js";
import { runRunner } from "../../src/testing/index.js";
import { scratchDir } from "../support/rig.js";
import { copy, echo, startFileRig } from "./rig.js";

const TMPFS = 0x01021994;

test.runIf(existsSync("/dev/shm"))(
  "an encrypted job's path() and tempDir() are in memory, and are removed",
  async () => {
    const run = async (ctx) => {
      const paths = [await ctx.input.file.path(), await ctx.tempDir()];
      return { paths, types: paths.map((path) => statfsSync(path).type), listed: readdirSync(await ctx.tempDir()) };
    };
    const { result } = await runRunner(copy({ run }), { file: new Blob(["secret"]) }, { encrypt: true });
    const { paths, ...found } = JSON.parse(result);
    expect(found).toEqual({ types: [TMPFS, TMPFS], listed: [] });
    expect(paths.filter(existsSync)).toEqual([]);
  },
);

test("the folders of a process that is killed are removed at once", async () => {
  const program = `
    import { TempFolder } from ${JSON.stringify(new URL("../../src/node/context/files/temp-folder.ts", import.meta.url))};
    console.log(JSON.stringify(await Promise.all(${JSON.stringify([scratchDir(), scratchDir()])}.map((parent) => new TempFolder(() => parent).path()))));
    process.stdin.resume();`;
  const child = spawn(process.execPath, ["--import=tsx", "--input-type=module", "-e", program]);
  onTestFinished(() => void child.kill());
  const paths = JSON.parse(String(await once(child.stdout, "data")));
  expect(paths.filter(existsSync)).toHaveLength(2);
  child.kill("SIGKILL");
  await expect.poll(() => paths.filter(existsSync)).toEqual([]);
});

test("a node removes the old folders that a power cut has left, even if it uses no file", async () => {
  const root = scratchDir();
  vi.stubEnv("TMPDIR", root);
  onTestFinished(() => void vi.unstubAllEnvs());
  const [old, recent, other] = ["openagents-job-old", "openagents-job-new", "other"].map((name) => join(root, name));
  for (const path of [old, recent, other]) mkdirSync(path);
  for (const path of [old, other]) utimesSync(path, new Date(), new Date(Date.now() - 3 * DAY));
  await startFileRig([echo()]);
  await expect.poll(() => [old, recent, other].filter(existsSync)).toEqual([recent, other]);
});

test("a folder that is in use for days does not look old to another node", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const folder = new TempFolder(scratchDir);
  onTestFinished(() => void vi.useRealTimers());
  const path = await folder.path();
  utimesSync(path, new Date(), new Date(Date.now() - 3 * DAY));
  vi.advanceTimersByTime(HOUR);
  await expect.poll(() => Date.now() - statSync(path).mtimeMs).toBeLessThan(HOUR);
});
