import type { Sql } from "../drivers/database.js";

/**
 * How many jobs were received, or had the outcome `what`, in one interval. For results, `bin` is the latency's
 * histogram bin.
 */
export interface JobCount {
  time: number;
  what: string;
  bin: number;
  count: number;
}

/**
 * Counters to which every process adds, in the table `tallies`. A chart reads these, so its cost does not grow with the
 * number of jobs.
 */
export class JobCounterTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async add(counts: JobCount[]): Promise<void> {
    await this.#sql.run(
      `insert into tallies (time, what, bin, count)
       select * from json_to_recordset($1) as r (time bigint, what text, bin integer, count integer)
       where true order by 1, 2, 3
       on conflict (time, what, bin) do update set count = tallies.count + excluded.count`,
      counts,
    );
  }

  /**
   * Returns the counts from the time on, summed over intervals of `step` milliseconds, the lowest latency bins first.
   */
  since(time: number, step: number): Promise<JobCount[]> {
    return this.#sql.all(
      `select time - time % cast($2 as bigint) as time, what, bin, sum(count) as count from tallies
       where time >= $1 group by 1, 2, 3 order by 3`,
      time,
      step,
    );
  }

  async prune(before: number): Promise<void> {
    await this.#sql.run("delete from tallies where time < $1", before);
  }
}
