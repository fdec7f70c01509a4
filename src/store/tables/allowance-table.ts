import type { Sql } from "../drivers/database.js";

/** The jobs that were run for free under a daily allowance. */
export class AllowanceTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /**
   * Charges the job to the account's allowance of `count` jobs a day. Returns whether it is covered. Safe to repeat for
   * one job.
   */
  async spend(job: string, account: string, day: number, count: number): Promise<boolean> {
    await this.#sql.run("select pg_advisory_xact_lock(hashtext('openagents allowances'))");
    await this.#sql.run(
      `insert into allowances (job, account, day) select $1, $2, $3
       where (select count(*) from allowances where account = $2 and day = $3) < $4 on conflict do nothing`,
      ...[job, account, day, count],
    );
    return (await this.#sql.all("select job from allowances where job = $1", job)).length > 0;
  }

  async prune(beforeDay: number): Promise<void> {
    await this.#sql.run("delete from allowances where day < $1", beforeDay);
  }
}
