import type { Sql } from "../drivers/database.js";

/** The pool processes that use this database. One with the same key that is not listed here uses another database. */
export class ProcessTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async markSeen(id: string, now: number): Promise<void> {
    await this.#sql.run(
      "insert into processes values ($1, $2) on conflict (id) do update set seen_at = excluded.seen_at",
      id,
      now,
    );
  }

  async has(id: string): Promise<boolean> {
    return (await this.#sql.all("select 1 from processes where id = $1", id)).length > 0;
  }

  async prune(before: number): Promise<void> {
    await this.#sql.run("delete from processes where seen_at < $1", before);
  }
}
