import type { Scenario } from "../bench.js";
import { compareRate } from "../compare-rate.js";
import { signRequests } from "../requests.js";

export const queued: Scenario = {
  about: "the rate with 100,000 jobs in the queue that is being served",
  measure(bench) {
    const count = bench.size(100_000, 2000);
    // Each result brings one new request, so the queue keeps its length while the rate is taken.
    return compareRate(bench, `${count.toLocaleString("en-US")} jobs queued`, async (testbed) => {
      const pool = await testbed.pool();
      // Register the runner and stop its node, so that its jobs are queued and not run.
      await (await testbed.nodes(pool)).end();
      const marker = await testbed.nodes(pool, 1, "marker");
      for (const request of signRequests(count)) testbed.relay.submit(request);
      // Requests are stored in order, so this one's result shows that all the others are stored.
      await testbed.relay.serve(signRequests(1, "marker"), 1);
      await marker.end();
      await testbed.nodes(pool);
    });
  },
};
