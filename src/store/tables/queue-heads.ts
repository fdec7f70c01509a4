import type { Sql } from "../drivers/database.js";

/** A view of the queues for those who only look. */
export class QueueHeads {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** The first jobs of a queue, each with the number of characters that it has. */
  of(queue: string, limit: number): Promise<{ id: string; size: number }[]> {
    return this.#sql.all(
      `select j.id, length(j.request) + coalesce((select length(inputs) from open_jobs where seq = q.job), 0) as size
       from queues q join jobs j on j.seq = q.job where q.queue = $1 order by q.turn, q.job limit $2`,
      queue,
      limit,
    );
  }
}
