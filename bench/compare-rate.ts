import type { Bench } from "./bench.js";
import { atLeast, type Row, row } from "./report.js";
import type { Testbed } from "./testbed.js";

/** Compares the rate of the provider that `start` sets up with that of a new pool with one node. */
export async function compareRate(
  bench: Bench,
  condition: string,
  start: (testbed: Testbed) => Promise<unknown>,
): Promise<Row[]> {
  const rate = (label: string, begin: typeof start): Promise<number> =>
    bench.testbed(label, async (testbed) => {
      await begin(testbed);
      return testbed.rate(bench.size(10_000, 200));
    });
  const got = await bench.medians(async () => {
    const baseline = await rate("baseline", (testbed) => testbed.poolWithNode());
    const loaded = await rate(condition, start);
    return { loaded, share: loaded / baseline };
  });
  return [
    row(`Rate with ${condition}`, got.loaded, "jobs/s"),
    row("… against the rate without", got.share, "×", atLeast(0.8)),
  ];
}
