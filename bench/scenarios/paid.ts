import type { Scenario } from "../bench.js";
import { compareWays, plainJob } from "../compare-ways.js";

export const paid: Scenario = {
  about: "jobs that are paid in advance, with a play wallet in a process of its own, against free ones",
  measure: (bench) =>
    compareWays(bench, "paid and free", async (testbed) => {
      const pool = await testbed.pool();
      const wallet = testbed.program("play-wallet", []);
      const settings = { NWC: await wallet.line("nostr+walletconnect"), ...pool.address };
      const node = testbed.program("paid-node", [], { settings });
      await node.line("Joined the pool");
      await testbed.relay.subscribed();
      let payments = 0;
      testbed.relay.onInvoice = (invoice) => {
        payments++;
        wallet.child.stdin.write(`${invoice}\n`);
      };
      const rate = async (jobs: number, size: number): Promise<number> => {
        payments = 0;
        const found = await testbed.load(jobs, "paid", { size });
        if (payments !== jobs) throw new Error(`${jobs} jobs asked for ${payments} payments.`);
        return found;
      };
      return { baseline: plainJob(testbed), ways: [{ name: "A paid job", jobs: 400, rate }], measured: [pool, node] };
    }),
};
