import type { Scenario } from "../bench.js";
import { atMost, type Row, row } from "../report.js";
import { HAS_NATIVE_SIGNATURES } from "../requests.js";
import { memory } from "../usage.js";

export const peakMemory: Scenario = {
  about: "the pool's peak memory under load, early and late",
  async measure(bench) {
    const jobs = bench.size(100_000, 1000);
    const rows: Row[] = [];
    for (const signatures of HAS_NATIVE_SIGNATURES ? ["WASM", "native"] : ["WASM"]) {
      const got = await bench.medians(() =>
        bench.testbed(signatures, async (testbed) => {
          const { pid } = await testbed.poolWithNode({ wasm: signatures === "WASM" });
          await testbed.load(0.1 * jobs);
          const early = memory(pid).peak;
          await testbed.load(0.9 * jobs);
          const late = memory(pid).peak;
          return { early, late, growth: late / early };
        }),
      );
      const [all, tenth] = [jobs, 0.1 * jobs].map((count) => count.toLocaleString("en-US"));
      rows.push(
        row(`Pool's peak memory after ${all} jobs, ${signatures} signatures`, got.late, "MB", atMost(150)),
        row(`… against that after ${tenth}`, got.growth, "×", atMost(1.1)),
      );
    }
    return rows;
  },
};
