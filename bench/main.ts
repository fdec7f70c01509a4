import { mkdirSync, statfsSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { resolve } from "node:path";
import { Argument, InvalidArgumentError, program } from "commander";
import { messageOf } from "../src/base/errors.js";
import { Bench, type Scenario } from "./bench.js";
import { type Row, table, verdictOf } from "./report.js";
import { HAS_NATIVE_SIGNATURES } from "./requests.js";
import { ask, start } from "./scenarios/ask.js";
import { contextvm, largeCalls } from "./scenarios/contextvm.js";
import { dashboard } from "./scenarios/dashboard.js";
import { disk } from "./scenarios/disk.js";
import { feed } from "./scenarios/feed.js";
import { files, smallFiles } from "./scenarios/files.js";
import { finished } from "./scenarios/finished.js";
import { idle } from "./scenarios/idle.js";
import { importing } from "./scenarios/import.js";
import { latency } from "./scenarios/latency.js";
import { mcp } from "./scenarios/mcp.js";
import { peakMemory } from "./scenarios/memory.js";
import { nodes } from "./scenarios/nodes.js";
import { paid } from "./scenarios/paid.js";
import { paths } from "./scenarios/paths.js";
import { polling } from "./scenarios/polling.js";
import { postgres } from "./scenarios/postgres.js";
import { queued } from "./scenarios/queued.js";
import { rate } from "./scenarios/rate.js";
import { serve } from "./scenarios/serve.js";

const SCENARIOS: Record<string, Scenario> = {
  rate,
  paths,
  latency,
  memory: peakMemory,
  queued,
  finished,
  dashboard,
  nodes,
  idle,
  import: importing,
  ask,
  start,
  disk,
  files,
  uploads: smallFiles,
  feed,
  paid,
  polling,
  serve,
  mcp,
  contextvm,
  "contextvm-large": largeCalls,
  postgres,
};
const TMPFS = 0x01021994;

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number from 1 up.");
  return Number(text);
}

program
  .name("npm run bench --")
  .addArgument(new Argument("[scenarios...]", "by default, all").choices(Object.keys(SCENARIOS)))
  .option("--quick", "small sizes and one run: shows that it works, not how fast")
  .option("--runs <count>", "how many runs each median is of (default: 3)", count)
  .option("--profile <folder>", "have the pools and nodes write a CPU profile there, which slows it")
  .addHelpText(
    "after",
    ["\nScenarios:", ...Object.entries(SCENARIOS).map(([name, { about }]) => `  ${name.padEnd(17)}${about}`)].join(
      "\n",
    ),
  )
  .parse();

const options = program.opts<{ quick?: boolean; runs?: number; profile?: string }>();
const { quick = false, runs = quick ? 1 : 3 } = options;
const profile = options.profile && resolve(options.profile);

if (process.platform !== "linux")
  program.error("The benchmark reads memory and CPU time from /proc, so it needs Linux.");
if (statfsSync(tmpdir()).type === TMPFS) {
  program.error(`${tmpdir()} is in memory, where a commit costs nothing. Set TMPDIR to a folder on a disk.`);
}
if (!HAS_NATIVE_SIGNATURES) console.error("libsecp256k1 was not found, so every pool signs with WASM.");
if (profile) mkdirSync(profile, { recursive: true });
// The child processes are killed by an `exit` handler, which a signal alone would not run.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const rows: Row[] = [];
for (const [name, scenario] of Object.entries(SCENARIOS)) {
  if (program.args.length > 0 && !program.args.includes(name)) continue;
  try {
    rows.push(...(await scenario.measure(new Bench({ name, quick, runs, profile }))));
  } catch (error) {
    console.error(`\n${name} failed: ${messageOf(error)}`);
    rows.push({ figure: `${name} (failed)`, value: Number.NaN, unit: "" });
    process.exitCode = 1;
  }
}

console.log(`\n${availableParallelism()} × ${cpus()[0]?.model}, Node ${process.version}, runs: ${runs}\n`);
console.log(table(rows));
if (quick) console.log("\nThese are the quick sizes, for which the targets are not meant.");
else if (rows.some((row) => verdictOf(row) === "MISSED")) process.exitCode = 1;
