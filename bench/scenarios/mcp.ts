import type { Scenario } from "../bench.js";
import { compareWays, rateInTurn } from "../compare-ways.js";
import { echoTool } from "../mcp-calls.js";
import { signRequests } from "../requests.js";

export const mcp: Scenario = {
  about: "calls of `openagents mcp` on stdio, one at a time, against encrypted jobs straight from the relay",
  measure: (bench) =>
    compareWays(bench, "one at a time", async (testbed) => {
      const { relay } = testbed;
      const pool = await testbed.pool();
      await testbed.programs.node(pool.address, "bench/programs/tool-node.js");
      await relay.subscribed();
      const server = testbed.command(["mcp", "--encrypt", "--provider", pool.pubkey, "--relay", relay.url]);
      const echo = await echoTool(server);
      const direct = async (jobs: number, size: number): Promise<number> =>
        (1000 * jobs) / (await relay.serve(signRequests(jobs, "echo", { size, encryptFor: pool.pubkey }), 1));
      return {
        baseline: { name: "An encrypted job", jobs: 200, rate: direct },
        // All samples together must stay under the pool's 600 requests a minute from one key.
        ways: [{ name: "A call of `openagents mcp`", jobs: 200, rate: (jobs, size) => rateInTurn(jobs, size, echo) }],
        measured: [server],
      };
    }),
};
