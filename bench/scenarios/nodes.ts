import type { Scenario } from "../bench.js";
import { compareRate } from "../compare-rate.js";

export const nodes: Scenario = {
  about: "the rate with 200 nodes that share the jobs",
  measure(bench) {
    const count = bench.size(200, 10);
    return compareRate(bench, `${count} nodes`, async (testbed) => testbed.nodes(await testbed.pool(), count));
  },
};
