import type { Program } from "../test/support/processes.js";
import type { Bench } from "./bench.js";
import { atLeast, type Row, row } from "./report.js";
import { uniqueText } from "./requests.js";
import type { Testbed } from "./testbed.js";
import { cpuTime } from "./usage.js";

export const LARGE = 30_000;
const SIZES = { "a small input": 0, "30 KB": LARGE };

/** One way to have texts echoed. */
export interface Way {
  name: string;
  /** How many jobs a sample with small inputs has. It takes about a second. One with large inputs has a third as many. */
  jobs: number;
  /** The least share of the baseline's rate that it should reach with small inputs. */
  target?: number;
  /** Set if it chooses its own input, and so is compared only with the baseline's small one. */
  once?: boolean;
  /** Runs so many jobs, checks their results, and returns the jobs per second. */
  rate(jobs: number, size: number): Promise<number>;
}

export interface Comparison {
  baseline: Way;
  ways: Way[];
  /** The processes whose CPU time counts. */
  measured: Program[];
}

/** A clear job for the runner `echo`, straight from the relay. */
export function plainJob(testbed: Testbed): Way {
  return { name: "A plain job", jobs: 1500, rate: (jobs, size) => testbed.load(jobs, "echo", { size }) };
}

/**
 * Measures each way against the baseline, with small and with large inputs. A first sample of each warms up. The
 * machine's speed drifts, so the baseline is sampled before and after each way.
 */
export async function compareWays(
  bench: Bench,
  label: string,
  setUp: (testbed: Testbed) => Promise<Comparison>,
): Promise<Row[]> {
  const rows = new Map<string, Omit<Row, "value">>();
  const got = await bench.medians(() =>
    bench.testbed(label, async (testbed) => {
      const { baseline, ways, measured } = await setUp(testbed);
      const used = (): number => measured.reduce((sum, { child }) => sum + cpuTime(child.pid as number), 0);
      const figures: Record<string, number> = {};
      for (const [input, size] of Object.entries(SIZES)) {
        const sample = async (way: Way): Promise<{ rate: number; cpu: number }> => {
          const [jobs, before] = [bench.size(Math.ceil(way.jobs / (size ? 3 : 1)), 10), used()];
          return { rate: await way.rate(jobs, size), cpu: (used() - before) / jobs };
        };
        const compared = ways.filter(({ once }) => !(once && size));
        for (const way of [baseline, ...compared]) await sample(way);
        let before = await sample(baseline);
        for (const way of compared) {
          const target = way.target && !size ? atLeast(way.target) : undefined;
          const [own, after] = [await sample(way), await sample(baseline)];
          for (const { value, ...one } of [
            row(way.once ? way.name : `${way.name}, ${input}`, own.rate, "jobs/s"),
            row(`… against: ${baseline.name}`, (2 * own.rate) / (before.rate + after.rate), "×", target),
            row("… CPU time for each", own.cpu, "ms"),
          ]) {
            const key = `${way.name}, ${input}, ${one.unit}`;
            rows.set(key, one);
            figures[key] = value;
          }
          before = after;
        }
      }
      return figures;
    }),
  );
  return [...rows].map(([key, one]) => ({ ...one, value: got[key] as number }));
}

/** Calls `echo` with new texts, one call at a time, and returns the calls per second. */
export async function rateInTurn(jobs: number, size: number, echo: (text: string) => Promise<string>): Promise<number> {
  const texts = Array.from({ length: jobs }, () => uniqueText(size));
  const start = performance.now();
  for (const text of texts) if ((await echo(text)) !== text) throw new Error("A call got a wrong result.");
  return (1000 * jobs) / (performance.now() - start);
}
