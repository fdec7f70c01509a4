import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { makeClient } from "../client/rig.js";
import { COMMAND, Programs, ROOT } from "../support/processes.js";

function setUp() {
  const programs = new Programs();
  onTestFinished(() => programs.close());
  return { programs, cwd: programs.dir() };
}

/** A new project, with links in place of `npm install`. `npm run test:package` does the real thing. */
async function newProject() {
  const { programs, cwd } = setUp();
  expect(await programs.command(["new", "word-count"], {}, cwd)).toMatchObject({ code: 0 });
  const project = join(cwd, "word-count");
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  mkdirSync(join(project, "node_modules"));
  symlinkSync(join(project, "vendor/openagents-node"), join(project, "node_modules/openagents-node"));
  return { programs, project };
}

test("new writes a project whose tests pass", async () => {
  const { programs, project } = await newProject();
  expect(existsSync(join(project, ".gitignore"))).toBe(true);
  const tests = programs.spawn(COMMAND, ["run", "runner.test.ts"], {}, project);
  await tests.line("pass 2");
  expect(await tests.exited).toMatchObject({ code: 0 });
});

test("new refuses a bad name and an existing folder, and writes nothing", async () => {
  const { programs, cwd } = setUp();
  mkdirSync(join(cwd, "taken"));
  const refusals = { "My Runner": "cannot be named", "../up": "cannot be named", taken: "exists already" };
  for (const [name, why] of Object.entries(refusals))
    expect(await programs.command(["new", name], {}, cwd)).toMatchObject({
      code: 1,
      output: expect.stringContaining(why),
    });
  expect(readdirSync(cwd, { recursive: true })).toEqual(["taken"]);
});

test("dev survives a syntax error, restarts on save, and leaves no process when it is killed", async () => {
  const { programs, project } = await newProject();
  const path = join(project, "runner.ts");
  const source = readFileSync(path, "utf8");
  // As many editors save.
  const save = (text: string) => {
    writeFileSync(`${path}~`, text);
    renameSync(`${path}~`, path);
  };
  save("export const = ;");
  const dev = programs.spawn(COMMAND, ["dev", "node.ts", "--json"], { TMPDIR: programs.dir() }, project);
  await dev.line(/^Node\.js v/);
  save(source);
  const { relay, result } = JSON.parse(await dev.line(/^\{"relay"/));
  expect(result).toBe('{"words":4}');

  const from = dev.lines.length;
  save(source.replace("words.length", "-words.length"));
  await dev.line("Joined the pool", from);
  const client = makeClient({ relays: [relay] });
  const job = await client.call(await client.find("word-count"), { text: "a b" });
  expect((await job.result()).content).toBe('{"words":-2}');
  // The node shares its stderr, so this resolves only when both have ended.
  expect(await dev.end("SIGKILL")).toMatchObject({ signal: "SIGKILL" });
});
