import type { Sql, SqlParameter } from "../drivers/database.js";
import { runnerKey } from "./job-record.js";
import { type JobRow, RECORD_OF_JOB, type StoredJob, toStoredJob } from "./job-table.js";

export interface JobSearch {
  /** True for open jobs only, and false for finished jobs only. */
  open?: boolean;
  /** A state, an outcome, or `delivering`. */
  status?: string;
  runner?: string;
  /** A prefix of the customer's key. */
  customer?: string;
  /** A prefix of the job's id. */
  id?: string;
}

export interface HistoryJob extends StoredJob {
  finishedAt?: number;
  /** Whether its result has yet to reach the customer. */
  delivering?: boolean;
}

/** An operator's searches and retries over open and finished jobs. None of this is on a job's path. */
export class JobHistoryTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Returns the lowest and the highest `seq` in use. */
  async seqRange(): Promise<{ first: number; last: number }> {
    const [row] = await this.#sql.all<{ first: number | null; last: number | null }>(
      "select (select min(seq) from jobs) as first, (select max(seq) from jobs) as last",
    );
    return { first: row?.first ?? 1, last: row?.last ?? 0 };
  }

  /**
   * Returns the highest matching values of `seq` from `from` up to, but not including, `to`. The cost grows with that
   * range.
   */
  async search(search: JobSearch, from: number, to: number, limit: number): Promise<number[]> {
    const { open, status, runner, customer, id } = search;
    const matches = async (table: string, statusColumn: string, customerColumn: string): Promise<number[]> => {
      const parameters: SqlParameter[] = [];
      const bound = (value: SqlParameter): string => `$${parameters.push(value)}`;
      const conditions = [
        `seq >= ${bound(from)} and seq < ${bound(to)}`,
        status && `${statusColumn} = ${bound(status === "delivering" ? "result" : status)}`,
        status === "delivering" && `seq in (${DELIVERING})`,
        status === "result" && `seq not in (${DELIVERING})`,
        runner && `runner = ${bound(runnerKey(runner))}`,
        customer && `${customerColumn} between ${bound(customer)} and ${bound(customer.padEnd(64, "f"))}`,
        id && `seq = any(array(select seq from jobs where id between ${bound(id)} and ${bound(id.padEnd(64, "f"))}))`,
      ];
      const rows = await this.#sql.all<{ seq: number }>(
        `select seq from ${table} where ${conditions.filter(Boolean).join(" and ")} order by seq desc limit ${bound(limit)}`,
        ...parameters,
      );
      return rows.map(({ seq }) => seq);
    };
    // Open jobs are read first, so that a job that finishes between the two reads is found by both rather than by
    // neither.
    const found = [
      ...(open === false ? [] : await matches("open_jobs o", "state", "(select customer from jobs where seq = o.seq)")),
      ...(open === true ? [] : await matches("outcomes", "outcome", "customer")),
    ];
    return [...new Set(found)].sort((a, b) => b - a).slice(0, limit);
  }

  /** Returns these jobs, newest first, without their outcome events. */
  async findBySeq(numbers: number[]): Promise<HistoryJob[]> {
    const rows = await this.#sql.all<HistoryRow>(
      `select ${COLUMNS} from jobs j
       where seq = any(array(select seq from json_to_recordset($1) as r (seq bigint))) order by seq desc`,
      numbers.map((seq) => ({ seq })),
    );
    return rows.map(toHistoryJob);
  }

  /** Returns up to two jobs whose ids have the prefix, which is enough to tell whether it is ambiguous. */
  async startingWith(id: string): Promise<HistoryJob[]> {
    const rows = await this.#sql.all<HistoryRow>(
      `select ${COLUMNS}, (select answer from outcomes where seq = j.seq) as answer from jobs j where id between $1 and $2 order by id limit 2`,
      id,
      id.padEnd(64, "f"),
    );
    return rows.map(toHistoryJob);
  }

  async lockFinished(id: string): Promise<StoredJob | undefined> {
    const [row] = await this.#sql.all<JobRow>(
      `select seq, record, (select request from jobs where seq = o.seq) as request from outcomes o
       where seq = (select seq from jobs where id = $1) for update`,
      id,
    );
    return row && toStoredJob(row);
  }

  /** Deletes a finished job's outcome, for a retry. The same transaction must then save the job as open. */
  async reopen(seq: number): Promise<void> {
    await this.#sql.run("delete from outcomes where seq = $1", seq);
    await this.#sql.run("update jobs set refused = null where seq = $1 and refused is not null", seq);
  }
}

const DELIVERING = "select j.seq from outbox o join jobs j on j.id = o.job where o.job is not null";

const COLUMNS = `seq, request, ${RECORD_OF_JOB}, (select finished_at from outcomes where seq = j.seq) as finished_at,
  (select count(*) from outbox where job = j.id and job is not null) as pending`;

type HistoryRow = JobRow & { finished_at: number | null; pending: number };

function toHistoryJob(row: HistoryRow): HistoryJob {
  return { ...toStoredJob(row), finishedAt: row.finished_at ?? undefined, delivering: row.pending > 0 };
}
