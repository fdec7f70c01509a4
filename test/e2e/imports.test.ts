import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/processes.js";
import { testPrograms } from "./stack.js";

const DATABASES = ["libsql", "pg"];
const WEB = ["@grpc/grpc-js", "hono", "preact", "prom-client", "undici", "ws"];
const MODELS = ["ai", "@ai-sdk/openai-compatible", "@modelcontextprotocol/server"];
const FOLDERS = ["store", "pool", "dashboard", "agent", "mcp"];

/** The heavy libraries and folders that importing a module loads. */
async function heavyPartsOf(specifier: string) {
  const program = testPrograms().spawn("test/e2e/list-imports.js", [specifier]);
  expect(await program.exited, program.lines.join("\n")).toEqual({ code: 0, signal: null });
  const loads = (folder: string) => program.stdout.some((file) => file.includes(`/${folder}/`));
  return [
    ...[...DATABASES, ...WEB, ...MODELS].filter((name) => loads(`node_modules/${name}`)),
    ...FOLDERS.filter((name) => loads(`dist/src/${name}`)),
  ];
}

test("importing the package root loads no database, pool, web or model library", async () => {
  expect(await heavyPartsOf("openagents-node")).toEqual([]);
});

test("importing the pool does load them", async () => {
  expect(await heavyPartsOf("openagents-node/pool")).toEqual(expect.arrayContaining(["pool", "@grpc/grpc-js"]));
});

test("a customer's command runs from the bundle, and V8 accepts the build's bytecode for it", async () => {
  const programs = testPrograms();
  const { output } = await programs.command(["ask", "--help"], { NODE_DEBUG: "esm" });
  expect(output).toContain("cli/bundle/load.js");
  expect(output).not.toContain("cli/ask.js");

  const script = join(programs.dir(), "check.mjs");
  writeFileSync(
    script,
    `import { readFileSync } from "node:fs";
    import { CODE_CACHE, compileBundle } from ${JSON.stringify(join(ROOT, "dist/src/cli/bundle/load.js"))};
    console.log("Rejected:", compileBundle(readFileSync(CODE_CACHE)).cachedDataRejected);`,
  );
  expect(await programs.spawn(script).line("Rejected:")).toBe("Rejected: false");
});
