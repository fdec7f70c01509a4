import { execFile, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { defineRunner } from "../../../src/index.js";
import { ROOT } from "../../support/processes.js";
import { startRig } from "../../support/rig.js";

test("grpcurl, given only proto/, requests a job and reads its result by the commands in the docs", async ({
  skip,
}) => {
  skip(spawnSync("grpcurl", ["-version"]).status !== 0, "grpcurl is not on the PATH.");
  const page = readFileSync(join(ROOT, "docs/reference/protocol.md"), "utf8").replaceAll("\r\n", "\n");
  const [, commands = "", shown = ""] = /```sh\n([^`]*grpcurl[^`]*)```[^`]*```json\n([^`]*)```/.exec(page) ?? [];
  const { pool, join: joinPool } = await startRig();
  await joinPool([defineRunner({ name: "shout", run: (ctx) => ctx.getJobInput()?.data.toUpperCase() })]);

  const env = { PATH: process.env.PATH, POOL: `127.0.0.1:${pool.port}` };
  const { stdout } = await promisify(execFile)("sh", ["-ec", commands], { cwd: ROOT, env });
  expect(shown).toContain("HELLO");
  expect(JSON.parse(stdout)).toMatchObject(JSON.parse(shown));
});
