import type { Program } from "../../test/support/processes.js";
import type { Scenario } from "../bench.js";
import { compareWays, LARGE, plainJob, type Way } from "../compare-ways.js";
import { uniqueText } from "../requests.js";
import { IN_FLIGHT } from "../testbed.js";

export const paths: Scenario = {
  about: "each way to run and to call a job, against a clear job on a parallel runner, with WASM signatures",
  measure: (bench) =>
    compareWays(bench, "all paths", async (testbed) => {
      const pool = await testbed.pool({ wasm: true });
      const node = testbed.program("paths-node", [], { settings: pool.address });
      await node.line("Joined the pool");
      await testbed.relay.subscribed();
      const caller = testbed.program("calling-client", [testbed.relay.url], { wasm: true });
      const on = (runner: string, encryptFor?: string): Way["rate"] => {
        return (jobs, size) => testbed.load(jobs, runner, { size, encryptFor });
      };
      const plain = plainJob(testbed);
      await testbed.load(bench.size(6000, 10));
      return {
        baseline: plain,
        ways: [
          { name: "A serial runner", jobs: 1500, target: 0.6, rate: on("serial") },
          { name: "Encrypted, each from a new key", jobs: 1500, target: 0.6, rate: on("echo", pool.pubkey) },
          { name: "A 30 KB job", jobs: 900, target: 0.35, once: true, rate: (jobs) => plain.rate(jobs, LARGE) },
          { name: "One ctx.call", jobs: 900, target: 0.3, rate: on("call") },
          { name: "A cache entry on the pool, set and read", jobs: 1500, target: 0.6, rate: on("cache") },
          { name: "One ctx.step", jobs: 900, rate: on("step") },
          { name: "The client library, in clear", jobs: 1000, target: 0.45, rate: clientRate(caller, false) },
          { name: "The client library, encrypted", jobs: 1000, target: 0.45, rate: clientRate(caller, true) },
        ],
        measured: [pool, node, caller],
      };
    }),
};

function clientRate(caller: Program, encrypt: boolean): Way["rate"] {
  return async (count, size) => {
    const done = caller.line("Took", caller.lines.length);
    caller.child.stdin.write(`${JSON.stringify({ count, inFlight: IN_FLIGHT, text: uniqueText(size), encrypt })}\n`);
    return (1000 * count) / Number((await done).split(" ")[1]);
  };
}
