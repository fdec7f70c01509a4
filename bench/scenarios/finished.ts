import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Libsql from "libsql";
import type { Bench, Scenario } from "../bench.js";
import { compareRate } from "../compare-rate.js";

const folders = new Map<number, string>();

export const finished: Scenario = {
  about: "the rate with a million finished jobs in the database",
  async measure(bench) {
    const count = bench.size(1_000_000, 5000);
    const condition = `${count.toLocaleString("en-US")} jobs finished`;
    const settings = { DATA_DIR: await finishedJobs(bench, count) };
    return compareRate(bench, condition, (testbed) => testbed.poolWithNode({ settings }));
  },
};

/** Returns a pool's data folder with so many finished jobs. Scenarios share it until the benchmark ends. */
export async function finishedJobs(bench: Bench, count: number): Promise<string> {
  const known = folders.get(count);
  if (known) return known;
  const folder = mkdtempSync(join(tmpdir(), "openagents-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  await bench.testbed("filling the database", async (testbed) => {
    const pool = await testbed.poolWithNode({ settings: { DATA_DIR: folder } });
    await testbed.load(1);
    await pool.end();
    copyJob(join(folder, "pool.db"), count);
  });
  folders.set(count, folder);
  return folder;
}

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
