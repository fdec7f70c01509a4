import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { defineRunner } from "../../src/index.js";
import { onPath } from "../support/path.js";
import { ROOT } from "../support/processes.js";
import { startWithDashboard } from "./rig.js";

const SECRET = "kumquat";

test.each([false, true])("pool and node log a job under its id (encrypted: %s)", async (encrypt) => {
  const rig = await startWithDashboard();
  // This error quotes its input.
  const run = ({ input }: { input: { text?: string } }) => JSON.parse(input.text ?? "");
  const node = await rig.join([defineRunner({ name: "Parse", sockets: { in: { text: { type: "string" } } }, run })]);
  const job = await rig.call("parse", { text: SECRET }, { encrypt });
  await expect(job.result()).rejects.toThrow("The job failed");
  const about = (lines: string[]) => lines.map((line) => JSON.parse(line)).filter((line) => line.job === job.id);
  expect(about(rig.poolLines).at(-1)).toMatchObject({ level: 30, state: "error" });
  expect(about(node.lines)).toContainEqual(expect.objectContaining({ runner: "Parse", msg: "The job failed." }));
  expect(node.lines.join()).toMatch(/SyntaxError.*logs\.test\.ts/);
  expect(node.lines.join().includes(SECRET)).toBe(!encrypt);
  expect(rig.poolLines.join()).not.toContain(SECRET);
  expect(JSON.stringify(await rig.read(`jobs/${job.id}`)).includes(SECRET)).toBe(!encrypt);
});

test("a terminal gets readable lines, and a pipe gets JSON", ({ skip }) => {
  skip(process.platform !== "linux" || !onPath("script"), "It needs util-linux's `script` for a terminal.");
  const code = `import("${join(ROOT, "dist/src/base/create-logger.js")}").then((m) => m.createLogger("info")).then((log) => log.info({ job: "j" }, "Hello."))`;
  const options = { encoding: "utf8", env: { ...process.env, CODE: code } } as const;
  const command = `"${process.execPath}" -e "$CODE"`;
  expect(JSON.parse(spawnSync("sh", ["-c", command], options).stderr)).toMatchObject({ job: "j", msg: "Hello." });
  expect(spawnSync("script", ["-qec", command, "/dev/null"], options).stdout).toMatch(/INFO.*Hello\..*"job":"j"/);
});
