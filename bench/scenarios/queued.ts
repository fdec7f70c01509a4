import type { Scenario } from "../bench.js";
import { rateUnder } from "../burden.js";
import { signRequests } from "../requests.js";

export const queued: Scenario = {
  about: "the rate with 100,000 jobs in the queue that is being served",
  measure(bench) {
    const count = bench.size(100_000, 2000);
    // Each result brings one new request, so the queue keeps its length while the rate is taken.
    return rateUnder(bench, `${count.toLocaleString("en-US")} jobs queued`, async (stage) => {
      const pool = await stage.pool();
      // Jobs wait for a node that has left.
      await (await stage.nodes(pool)).end();
      const marker = await stage.nodes(pool, 1, "marker");
      for (const request of signRequests(count)) stage.relay.submit(request);
      // Requests are stored in order, so this one's result says that all are.
      await stage.relay.serve(signRequests(1, "marker"), 1);
      await marker.end();
      await stage.nodes(pool);
    });
  },
};
