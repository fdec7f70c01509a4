import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { saveResult } from "../../src/cli/files.js";
import { testPrograms } from "../e2e/stack.js";
import { scratchDir } from "../support/rig.js";
import { copy, startFileRig } from "./rig.js";

test("ask sends any file and saves the result, with progress for both", async () => {
  const { relay } = await startFileRig([copy()]);
  const programs = testPrograms();
  const [cwd, bytes] = [programs.dir(), randomBytes(2e6)];
  writeFileSync(join(cwd, "my song.wav"), bytes);
  const ask = (path: string) =>
    programs.command(["ask", "copy", "-f", "my song.wav", "-o", path, "-r", relay.url], {}, cwd);
  const { code, stdout, output } = await ask("out.wav");
  expect(output).toMatch(/Uploading my song.wav: 100%.*Downloading the result: 100%/s);
  expect([code, stdout, bytes.equals(readFileSync(join(cwd, "out.wav")))]).toEqual([0, "", true]);
  expect((await ask("missing/out.wav")).output).toMatch(/^[^\n]*Cannot save to missing\/out.wav[^\n]*$/);
});

test("a file is saved rather than written to a terminal, and a broken one is not kept", async () => {
  const dir = scratchDir();
  vi.spyOn(process, "cwd").mockReturnValue(dir);
  const { isTTY } = process.stdout;
  process.stdout.isTTY = true;
  onTestFinished(() => void Object.assign(process.stdout, { isTTY }) ?? vi.restoreAllMocks());
  await saveResult({ id: "abcdef012345", file: new Blob(["\u001b"], { type: "image/png" }) });
  const stream = () => new ReadableStream({ pull: (controller) => controller.error(new Error("Wrong hash")) });
  await expect(saveResult({ id: "", file: { stream } }, join(dir, "out"))).rejects.toThrow("Wrong hash");
  expect(readdirSync(dir)).toEqual(["result-abcdef01.png"]);
});
