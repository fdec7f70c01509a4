import type { JobFilter } from "../../nip90/filter.js";
import type { Sql } from "../drivers/database.js";

/** One runner of one node. */
export interface RunnerRecord {
  id: string;
  node: string;
  name: string;
  filter: JobFilter;
  /** The id of its node's wallet. */
  wallet?: string;
  /** The id of the service that it is a replica of. */
  service?: string;
  /** The queue that it takes jobs from. All runners with the same filter and service share one. */
  queue: string;
  /** The names of the other runners in its process that share that queue, if there are any. */
  siblings?: string[];
  /** When it was first stored. */
  joinedAt?: number;
}

/**
 * The runners that have joined the pool. A row outlasts its connection, so that jobs wait for a node that is offline.
 */
export class RunnerTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async all(): Promise<RunnerRecord[]> {
    const rows = await this.#sql.all<{ record: string }>("select record from runners order by id");
    return rows.map(({ record }) => JSON.parse(record));
  }

  async markSeen(runners: RunnerRecord[], now: number): Promise<void> {
    await this.#sql.run(
      `insert into runners (id, record, seen_at) select id, record, $2 from json_to_recordset($1) as r (id text, record text)
       order by id on conflict (id) do update set seen_at = excluded.seen_at`,
      runners.map((runner) => ({ id: runner.id, record: JSON.stringify({ ...runner, joinedAt: now }) })),
      now,
    );
  }

  async remove(id: string): Promise<void> {
    await this.#sql.run("delete from runners where id = $1", id);
  }

  async prune(before: number): Promise<void> {
    await this.#sql.run("delete from runners where seen_at < $1", before);
  }
}
