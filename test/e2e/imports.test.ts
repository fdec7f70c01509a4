import { expect, test } from "vitest";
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
