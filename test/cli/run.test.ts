import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { COMMAND, Programs, ROOT } from "../support/processes.js";

/** A folder that has the package installed, and these files. */
function project(files: Record<string, string>) {
  const programs = new Programs();
  onTestFinished(() => programs.close());
  const cwd = programs.dir();
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/openagents-node"));
  const write = (name: string, text: string) => writeFileSync(join(cwd, name), text);
  for (const [name, text] of Object.entries({ "package.json": '{ "type": "module" }', ...files })) write(name, text);
  return { programs, cwd, write };
}

test("run takes TypeScript, an agent in JSX, tsconfig paths and arguments", async () => {
  const { programs, cwd } = project({
    "tsconfig.json": '{ "compilerOptions": { "paths": { "@/*": ["./*"] } } }',
    "names.ts": 'export enum Name { Greeter = "Greeter" }',
    "plain.tsx": 'import { Action } from "openagents-node/agent"; export const wave = <Action type="wave" />;',
    "agent.tsx": `/** @jsxImportSource openagents-node/agent */
      import { Agent } from "openagents-node/agent";
      import { Name } from "@/names";
      import { wave } from "./plain.js";
      export const agent = <Agent name={Name.Greeter}>{wave}</Agent>;`,
    "main.ts": `import { fileURLToPath } from "node:url";
      const { agent } = await import("./agent.js");
      const isMain: boolean = process.argv[1] === fileURLToPath(import.meta.url);
      console.log(agent.name, agent.actions[0].type, isMain, ...process.argv.slice(2));`,
  });
  expect(await programs.command(["run", "main.ts", "--", "a", "-b"], {}, cwd)).toMatchObject({
    code: 0,
    output: expect.stringContaining("Greeter wave true a -b"),
  });
});

test.each([
  ["throws.ts", "throws.ts:3"],
  ["broken.ts", "broken.ts:1"],
  ["missing.ts", "There is no file missing.ts"],
])("run fails for %s, and says where", async (file, where) => {
  const { programs, cwd } = project({ "throws.ts": "type A = 1;\n\nthrow new Error();", "broken.ts": "const = ;" });
  expect(await programs.command(["run", file], {}, cwd)).toMatchObject({
    code: 1,
    output: expect.stringContaining(where),
  });
});

test("dev restarts for JavaScript and JSON imports too, and ends cleanly", async () => {
  const { programs, cwd, write } = project({
    "a.js": "export const a = 1;",
    "b.json": "1",
    "main.js": `import { a } from "./a.js";
      import b from "./b.json" with { type: "json" };
      console.log("values", a, b);`,
  });
  const dev = programs.spawn(COMMAND, ["dev", "main.js"], { TMPDIR: programs.dir() }, cwd);
  await dev.line("values 1 1");
  write("a.js", "export const a = 2;");
  await dev.line("values 2 1");
  write("b.json", "3");
  await dev.line("values 2 3");
  expect(await dev.end("SIGINT")).toMatchObject({ code: 0 });
});
