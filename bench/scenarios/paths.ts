import type { Program } from "../../test/support/processes.js";
import type { Scenario } from "../bench.js";
import { atLeast, row } from "../report.js";
import { uniqueText } from "../requests.js";
import { IN_FLIGHT } from "../testbed.js";

/** One way to have a text echoed. */
interface Path {
  name: string;
  runner?: string;
  size?: number;
  encrypted?: boolean;
  /** Whether the calls are made through the client library, in a process of its own. */
  client?: boolean;
  /** How many jobs one sample has. Each takes about two seconds. */
  jobs: number;
  target?: number;
}

const PLAIN: Path = { name: "A small clear job on a parallel runner", jobs: 3000 };
const LARGE = 30_000;

const PATHS: Path[] = [
  { name: "A serial runner", runner: "serial", jobs: 2000, target: 0.6 },
  { name: "Encrypted, each from a new key", encrypted: true, jobs: 2000, target: 0.6 },
  { name: "A 30 KB input", size: LARGE, jobs: 1000, target: 0.35 },
  { name: "One ctx.call", runner: "call", jobs: 1000, target: 0.3 },
  { name: "A cache entry on the pool, set and read", runner: "cache", jobs: 2000, target: 0.6 },
  { name: "One ctx.step", runner: "step", jobs: 2000 },
  { name: "The client library, in clear", client: true, jobs: 1500, target: 0.45 },
  { name: "The client library, encrypted", client: true, encrypted: true, jobs: 1500 },
];

const LARGE_PATHS = PATHS.filter(({ size }) => !size).map(
  (path): Path => ({ ...path, size: LARGE, jobs: path.jobs / 5, target: undefined }),
);

export const paths = comparePaths("each way to run a job, against a small clear job", PLAIN, PATHS);
export const largePaths = comparePaths(
  "the same with 30 KB inputs, against a clear job of that size",
  { name: "A clear job with a 30 KB input", size: LARGE, jobs: 600 },
  LARGE_PATHS,
);

/** One warm pool serves all paths. The machine's speed drifts, so the baseline is sampled before and after each. */
function comparePaths(about: string, baseline: Path, all: Path[]): Scenario {
  return {
    about,
    async measure(bench) {
      const compared = all.filter(({ name }) => name.includes(process.env.BENCH_PATH ?? ""));
      const got = await bench.medians(() =>
        bench.testbed("all paths", async (testbed) => {
          const pool = await testbed.pool({ wasm: true });
          await testbed.program("paths-node", [], { settings: pool.address }).line("Joined the pool");
          await testbed.relay.subscribed();
          const caller = testbed.program("calling-client", [testbed.relay.url], { wasm: true });
          const rate = (path: Path): Promise<number> => {
            const { runner, size, encrypted, client } = path;
            const jobs = bench.size(path.jobs, 20);
            if (client) return clientRate(caller, jobs, path);
            return testbed.load(jobs, runner, { size, encryptFor: encrypted ? pool.pubkey : undefined });
          };

          for (const path of [baseline, baseline, ...compared]) await rate(path);
          const baselines = [await rate(baseline)];
          const figures: Record<string, number> = {};
          for (const path of compared) {
            const own = await rate(path);
            baselines.push(await rate(baseline));
            figures[path.name] = own / mean(baselines.slice(-2));
          }
          figures[baseline.name] = mean(baselines);
          return figures;
        }),
      );
      return [
        row(baseline.name, got[baseline.name] as number, "jobs/s"),
        ...compared.map(({ name, target }) =>
          row(`… ${name}`, got[name] as number, "×", target ? atLeast(target) : undefined),
        ),
      ];
    },
  };
}

async function clientRate(caller: Program, count: number, { size, encrypted = false }: Path): Promise<number> {
  const done = caller.line("Took", caller.lines.length);
  const order = { count, inFlight: IN_FLIGHT, text: uniqueText(size), encrypt: encrypted };
  caller.child.stdin.write(`${JSON.stringify(order)}\n`);
  return (1000 * count) / Number((await done).split(" ")[1]);
}

function mean(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}
