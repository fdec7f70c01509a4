import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startRelay } from "../../src/relay-server/server.js";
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

test("a customer's command runs from the bundle, and the same with the bytecode that it has stored", async () => {
  const programs = testPrograms();
  const relay = await startRelay();
  onTestFinished(() => relay.close());
  const discover = () => programs.command(["discover", "--json", "--relay", relay.url], { NODE_DEBUG: "esm" });
  const first = await discover();
  expect(first.output).toContain("cli/bundle/load.js");
  expect(first.output).not.toContain("cli/discover.js");
  expect(readdirSync(join(ROOT, "dist/src/cli/bundle/built")).join()).toContain(`discover-${process.version}`);
  expect(await discover()).toMatchObject({ code: 0, stdout: first.stdout });
});
