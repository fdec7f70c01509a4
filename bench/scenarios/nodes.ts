import type { Scenario } from "../bench.js";
import { rateUnder } from "../burden.js";

export const nodes: Scenario = {
  about: "the rate with 200 nodes that share the jobs",
  measure(bench) {
    const count = bench.size(200, 10);
    return rateUnder(bench, `${count} nodes`, async (stage) => stage.nodes(await stage.pool(), count));
  },
};
