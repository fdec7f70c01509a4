import type { Sql } from "../drivers/database.js";
import { dueAt, type JobRecord } from "./job-record.js";
import type { OutgoingRequest } from "./outgoing-request-table.js";

const PAGE_SIZE = 1000;

/** The columns, by table, that hold a deadline or the start of a period, and that no JSON record repeats. */
const DEADLINES = {
  workers: ["lease_until"],
  wallets: ["until"],
  outbox: ["due_at", "expires_at"],
  runners: ["seen_at"],
  nodes: ["announced_at"],
  actions: ["seen_at"],
  services: ["listed_at", "beat_at"],
  disks: ["expires_at"],
};

/** A recent reading of the database's clock, and the means to move every stored deadline when that clock steps. */
export class ClockTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Stores a reading, and returns the one before. Other processes wait here until the transaction ends. */
  async exchange(time: number): Promise<number> {
    await this.#sql.run("insert into clock values (1, $1) on conflict do nothing", time);
    const [row] = await this.#sql.all<{ time: number }>("select time from clock for update");
    await this.#sql.run("update clock set time = $1", time);
    return row?.time ?? time;
  }

  /** Adds `step` to every deadline, so that each stays as far away as it was before the clock stepped. */
  async shiftDeadlines(step: number, now: number): Promise<void> {
    await this.#shiftOpenJobs(step);
    await this.#shiftOutgoingRequests(step, now);
    for (const [table, columns] of Object.entries(DEADLINES)) {
      await this.#sql.run(`update ${table} set ${columns.map((column) => `${column} = ${column} + $1`)}`, step);
    }
    // Only the jobs' files are kept for a duration. A cache entry expires at a date that its runner has named.
    await this.#sql.run("update blobs set expires_at = expires_at + $1 where shelf in ('uploads', 'results')", step);
  }

  async #shiftOpenJobs(step: number): Promise<void> {
    for (let after: number | undefined = 0; after !== undefined; ) {
      const rows: { seq: number; record: string }[] = await this.#sql.all(
        "select seq, record from open_jobs where seq > $1 order by seq limit $2 for update",
        after,
        PAGE_SIZE,
      );
      await this.#sql.run(
        `update open_jobs set record = r.record, due_at = r.due_at
         from json_to_recordset($1) as r (seq bigint, record text, due_at bigint) where open_jobs.seq = r.seq`,
        rows.map(({ seq, record }) => {
          const moved = shifted(JSON.parse(record), step);
          return { seq, record: JSON.stringify(moved), due_at: dueAt(moved) };
        }),
      );
      after = rows.at(-1)?.seq;
    }
  }

  async #shiftOutgoingRequests(step: number, now: number): Promise<void> {
    const rows = await this.#sql.all<{ record: string }>(
      "select record from orders where expires_at > $1 order by id for update",
      now - step,
    );
    for (const { record } of rows) {
      const request: OutgoingRequest = JSON.parse(record);
      request.expiresAt += step;
      await this.#sql.run(
        "update orders set expires_at = $2, record = $3 where id = $1",
        request.event.id,
        request.expiresAt,
        JSON.stringify(request),
      );
    }
  }
}

function shifted(record: JobRecord, step: number): JobRecord {
  const { state, receivedAt, expiresAt, mayRunUntil, unpricedSince, clockLead = 0 } = record;
  return {
    ...record,
    state: "until" in state && state.until !== undefined ? { ...state, until: state.until + step } : state,
    receivedAt: receivedAt + step,
    expiresAt: expiresAt + step,
    mayRunUntil: mayRunUntil && mayRunUntil + step,
    unpricedSince: unpricedSince && unpricedSince + step,
    clockLead: clockLead + step,
  };
}
