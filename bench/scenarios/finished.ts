import { join } from "node:path";
import Libsql from "libsql";
import { Programs } from "../../test/support/processes.js";
import type { Scenario } from "../bench.js";
import { compareRate } from "../compare-rate.js";

export const finished: Scenario = {
  about: "the rate with a million finished jobs in the database",
  async measure(bench) {
    const count = bench.size(1_000_000, 5000);
    const condition = `${count.toLocaleString("en-US")} jobs finished`;
    const scratch = new Programs();
    const settings = { DATA_DIR: scratch.dir() };
    try {
      await bench.testbed("filling the database", async (testbed) => {
        const pool = await testbed.poolWithNode({ settings });
        await testbed.load(1);
        await pool.end();
        copyJob(join(settings.DATA_DIR, "pool.db"), count);
      });
      return await compareRate(bench, condition, (testbed) => testbed.poolWithNode({ settings }));
    } finally {
      await scratch.close();
    }
  },
};

/**
 * Fills the database with copies of its one real job, under random ids. They load it as real jobs would, and running
 * that many would take minutes.
 */
function copyJob(path: string, count: number): void {
  const database = new Libsql(path);
  database.exec(`
    pragma cache_size = -200000;
    with recursive copies (number) as (select 2 union all select number + 1 from copies where number < ${count})
    insert into jobs (seq, id, customer, request)
    select number, lower(hex(randomblob(32))), customer, request from jobs, copies;
    insert into outcomes
    select j.seq, finished_at, outcome, runner, o.customer, record, answer from outcomes o, jobs j where j.seq > 1`);
  database.close();
}
