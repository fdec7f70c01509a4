import type { ActionTemplate } from "../../template/template.js";
import type { Sql } from "../drivers/database.js";
import type { RunnerRecord } from "./runner-table.js";

/** An operator's read-only view of the runners, workers and backlog across all of a pool's processes. */
export class PoolStatsView {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Returns all runners, the most recently seen last. */
  async runners(): Promise<(RunnerRecord & { seenAt: number })[]> {
    const rows = await this.#sql.all<{ record: string; seen_at: number }>(
      "select record, seen_at from runners order by seen_at, id",
    );
    return rows.map(({ record, seen_at }) => ({ ...JSON.parse(record), seenAt: seen_at }));
  }

  /** Returns the ids of the workers whose lease lasts beyond the time. */
  async leasedBeyond(time: number): Promise<string[]> {
    const rows = await this.#sql.all<{ id: string }>("select id from workers where lease_until > $1", time);
    return rows.map(({ id }) => id);
  }

  claimCounts(): Promise<{ worker: string; count: number }[]> {
    return this.#sql.all("select worker, count(*) as count from open_jobs where worker is not null group by worker");
  }

  /** Returns a node's actions by their ids. */
  async actionsOf(node: string): Promise<Map<string, ActionTemplate>> {
    const rows = await this.#sql.all<{ id: string; action: string }>(
      "select id, action from actions where node = $1 order by id",
      node,
    );
    return new Map(rows.map(({ id, action }) => [JSON.parse(id), JSON.parse(action)]));
  }

  async countUnsent(destination: string): Promise<number> {
    const [row] = await this.#sql.all<{ count: number }>(
      "select count(*) as count from outbox where destination = $1 and refusal is null",
      destination,
    );
    return row?.count ?? 0;
  }
}
