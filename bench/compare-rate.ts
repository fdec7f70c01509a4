import type { Bench } from "./bench.js";
import { atLeast, type Row, row } from "./report.js";
import type { Testbed } from "./testbed.js";

/** The rate of a provider that `start` sets up under some burden, against that of a new pool with one node. */
export async function compareRate(
  bench: Bench,
  burden: string,
  start: (testbed: Testbed) => Promise<unknown>,
): Promise<Row[]> {
  const rate = (label: string, begin: typeof start): Promise<number> =>
    bench.testbed(label, async (testbed) => {
      await begin(testbed);
      return testbed.rate(bench.size(10_000, 200));
    });
  const got = await bench.medians(async () => {
    const free = await rate("no burden", (testbed) => testbed.poolWithNode());
    const burdened = await rate(burden, start);
    return { burdened, share: burdened / free };
  });
  return [
    row(`Rate with ${burden}`, got.burdened, "jobs/s"),
    row("… against the rate without", got.share, "×", atLeast(0.8)),
  ];
}
