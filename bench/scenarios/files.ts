import { createHash, randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { STRFRY_LIMITS } from "../../src/relay-server/limits.js";
import { startRelay } from "../../src/relay-server/server.js";
import type { Program, Programs } from "../../test/support/processes.js";
import type { Scenario } from "../bench.js";
import { compareWays, plainJob, type Way } from "../compare-ways.js";
import { type Row, row, under } from "../report.js";
import { uniqueText } from "../requests.js";
import { IN_FLIGHT } from "../testbed.js";
import { memory } from "../usage.js";

const TIMEOUT = 300_000;
const PROCESSES = ["pool", "node", "client"] as const;

type Figures = Record<"seconds" | (typeof PROCESSES)[number], number>;

export const files: Scenario = {
  about: "a 100 MB file to a runner and back, and the memory of pool, node and client meanwhile",
  async measure(bench) {
    const megabytes = bench.size(100, 10);
    const rows: Row[] = [];
    for (const mode of ["clear", "encrypted"]) {
      const got = await bench.medians(() =>
        bench.testbed(mode, async ({ programs }) => {
          const relay = await startRelay({ limits: STRFRY_LIMITS });
          return roundTrip(programs, relay.url, randomBytes(megabytes * 1e6), mode).finally(relay.close);
        }),
      );
      rows.push(
        row(`${megabytes} MB to a runner and back, ${mode}`, got.seconds, "s"),
        ...PROCESSES.map((name) => row(`… growth of the ${name}'s memory`, got[name], "MB", under(100))),
      );
    }
    return rows;
  },
};

export const smallFiles: Scenario = {
  about: "small files from the client library to a runner and back, against plain jobs",
  measure: (bench) =>
    compareWays(bench, "files and texts", async (testbed) => {
      const pool = await testbed.poolWithNode({ settings: { POOL_FILES_PORT: "0" } });
      const node = testbed.program("copy-node", [], { settings: pool.address });
      await node.line("It has joined.");
      const caller = testbed.program("calling-client", [testbed.relay.url]);
      const way = (name: string, encrypt: boolean): Way => ({
        name,
        jobs: 150,
        async rate(count, size) {
          const done = caller.line("Took", caller.lines.length);
          const order = { count, inFlight: IN_FLIGHT, text: uniqueText(size), encrypt, asFile: true };
          caller.child.stdin.write(`${JSON.stringify(order)}\n`);
          return (1000 * count) / Number((await done).split(" ")[1]);
        },
      });
      const ways = [way("A file in clear", false), way("An encrypted file", true)];
      return { baseline: plainJob(testbed), ways, measured: [pool, node, caller] };
    }),
};

async function roundTrip(programs: Programs, relay: string, bytes: Buffer, mode: string): Promise<Figures> {
  const path = join(programs.dir(), "file");
  writeFileSync(path, bytes);
  const pool = await programs.pool({ NOSTR_RELAYS: relay, POOL_FILES_PORT: "0" });
  const node = programs.spawn("bench/programs/copy-node.js", [], pool.address);
  const client = programs.spawn("bench/programs/file-client.js", [relay, path, mode]);
  await Promise.all([node.line("It has joined."), client.line("It is ready.")]);
  const watch = ({ child }: Program): (() => number) => {
    const before = memory(child.pid as number).now;
    return () => memory(child.pid as number).peak - before;
  };
  const growth = { pool: watch(pool), node: watch(node), client: watch(client) };
  const start = performance.now();
  client.child.stdin.write("\n");
  const line = await client.line("It came back as", 0, TIMEOUT);
  const seconds = (performance.now() - start) / 1000;
  if (!line.endsWith(createHash("sha256").update(bytes).digest("hex"))) throw new Error("The file came back changed.");
  return { seconds, pool: growth.pool(), node: growth.node(), client: growth.client() };
}
