import type { Scenario } from "../bench.js";
import { compareWays, plainJob, type Way } from "../compare-ways.js";

export const polling: Scenario = {
  about: "nodes that poll for their jobs, against one on the job stream",
  measure: (bench) =>
    compareWays(bench, "polled and streamed", async (testbed) => {
      const pool = await testbed.poolWithNode();
      const settings = pool.address;
      const sdk = testbed.program("polling-node", [], { settings });
      const ours = testbed.program("polled-node", ["polled"], { settings });
      await Promise.all([sdk.line("It is polling."), ours.line("All have joined.")]);
      const way = (name: string, runner: string): Way => ({
        name,
        jobs: 400,
        rate: (jobs, size) => testbed.load(jobs, runner, { size }),
      });
      return {
        baseline: plainJob(testbed),
        ways: [way("A node that polls as OpenAgents' SDKs do", "sdk"), way("Our node, by polls", "polled")],
        measured: [pool, sdk, ours],
      };
    }),
};
