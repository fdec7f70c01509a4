import { join } from "node:path";
import { BenchRelay } from "./relay.js";
import type { Row } from "./report.js";
import { Testbed } from "./testbed.js";

/** One thing that the benchmark measures. It yields rows of the report. */
export interface Scenario {
  about: string;
  measure(bench: Bench): Promise<Row[]>;
}

export interface BenchOptions {
  name: string;
  quick: boolean;
  runs: number;
  /** The folder for the CPU profiles. */
  profile?: string;
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (index: number): number => sorted[index] ?? Number.NaN;
  return (at((sorted.length - 1) >> 1) + at(sorted.length >> 1)) / 2;
}

/** What a scenario gets to work with: its sizes, repeated runs, and a fresh testbed for each measurement. */
export class Bench {
  readonly #options: BenchOptions;
  #run = 0;

  constructor(options: BenchOptions) {
    this.#options = options;
  }

  /** Chooses between a scenario's full size and its `--quick` size. */
  size(full: number, quick: number): number {
    return this.#options.quick ? quick : full;
  }

  /**
   * Measures several times, and returns the median of each figure. Compute any ratio inside `take`, so that both of its
   * sides come from the same run.
   */
  async medians<Name extends string>(take: () => Promise<Record<Name, number>>): Promise<Record<Name, number>> {
    const runs: Record<Name, number>[] = [];
    for (this.#run = 1; this.#run <= this.#options.runs; this.#run++) runs.push(await take());
    const names = Object.keys(runs[0] ?? {}) as Name[];
    return Object.fromEntries(names.map((name) => [name, median(runs.map((run) => run[name]))])) as Record<
      Name,
      number
    >;
  }

  /** Runs `work` on a new testbed, and prints its progress and result. */
  async testbed<Result>(label: string, work: (testbed: Testbed) => Promise<Result>): Promise<Result> {
    const { name, runs, profile } = this.#options;
    process.stderr.write(`${name}${this.#run > 0 ? `, run ${this.#run} of ${runs}` : ""}: ${label} … `);
    const file = `${name}-${label}-${this.#run}`.replace(/\W+/g, "-");
    const testbed = new Testbed(await BenchRelay.start(), profile && join(profile, file));
    const result = await work(testbed).finally(() => testbed.close());
    const shown = JSON.stringify(result, (_, value) => (typeof value === "number" ? +value.toFixed(2) : value));
    process.stderr.write(`${shown ?? "done"}\n`);
    return result;
  }
}
