import type { Scenario } from "../bench.js";
import { atMost, row } from "../report.js";
import { memory } from "../usage.js";

export const peakMemory: Scenario = {
  about: "the pool's peak memory under load, early and late",
  async measure(bench) {
    const jobs = bench.size(100_000, 1000);
    const got = await bench.medians(() =>
      bench.stage("load", async (stage) => {
        const { pid } = await stage.product();
        await stage.load(0.1 * jobs);
        const early = memory(pid).peak;
        await stage.load(0.9 * jobs);
        const late = memory(pid).peak;
        return { early, late, growth: late / early };
      }),
    );
    return [
      row(`Pool's peak memory, ${(0.1 * jobs).toLocaleString("en-US")} jobs`, got.early, "MB", atMost(150)),
      row(`Pool's peak memory, ${jobs.toLocaleString("en-US")} jobs`, got.late, "MB", atMost(150)),
      row("… against the earlier peak", got.growth, "×", atMost(1.1)),
    ];
  },
};
