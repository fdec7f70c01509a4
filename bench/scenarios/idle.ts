import { setTimeout } from "node:timers/promises";
import type { Scenario } from "../bench.js";
import { row, under } from "../report.js";
import { cpuTime } from "../usage.js";

export const idle: Scenario = {
  about: "the processor time of a pool with one node and no jobs",
  async measure(bench) {
    const { share } = await bench.medians(() =>
      bench.testbed("waiting", async (testbed) => {
        const { pid } = await testbed.poolWithNode();
        // For some seconds after its start, a process still compiles and collects garbage.
        await setTimeout(bench.size(10_000, 500));
        const [before, start] = [cpuTime(pid), performance.now()];
        await setTimeout(bench.size(30_000, 2000));
        return { share: (100 * (cpuTime(pid) - before)) / (performance.now() - start) };
      }),
    );
    return [row("Idle pool with one node", share, "% of a core", under(1))];
  },
};
