import type { Sql } from "../drivers/database.js";

/** How many requests a customer made in one minute. Minutes are counted from the Unix epoch. */
export interface RequestRate {
  customer: string;
  minute: number;
  count: number;
}

export interface Cancellation {
  job: string;
  author: string;
}

/** The customers' request rates and cancellations. */
export class CustomerTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Adds to the counts, and returns the new totals. No two of `rates` may have the same customer and minute. */
  countRequests(rates: RequestRate[]): Promise<RequestRate[]> {
    return this.#sql.all(
      `insert into rates (minute, customer, count)
       select * from json_to_recordset($1) as r (minute bigint, customer text, count integer) order by minute, customer
       on conflict (minute, customer) do update set count = rates.count + excluded.count returning *`,
      rates,
    );
  }

  /** Stores those of one deletion. One can arrive before its request, since relays send a backlog newest first. */
  async addCancellations(cancellations: Cancellation[], now: number): Promise<void> {
    await this.#sql.run(
      `insert into cancellations (job, author, seen_at, named)
       select job, author, $2, $3 from json_to_recordset($1) as r (job text, author text) order by job, author
       on conflict do nothing`,
      cancellations,
      now,
      cancellations.length,
    );
  }

  /** Keeps only so many cancellations. Those that came many in one deletion go first, and then the oldest. */
  async trimCancellations(keep: number): Promise<void> {
    await this.#sql.run(
      `delete from cancellations where (job, author) in (
         select job, author from cancellations order by named, seen_at desc limit $2 offset $1)`,
      keep,
      Number.MAX_SAFE_INTEGER,
    );
  }

  cancellationsOf(jobs: string[]): Promise<Cancellation[]> {
    return this.#sql.all(
      "select job, author from cancellations where job = any(array(select job from json_to_recordset($1) as r (job text)))",
      jobs.map((job) => ({ job })),
    );
  }

  /** Returns those of the job ids that are open and belong to this customer. */
  async openAmong(customer: string, jobs: string[]): Promise<string[]> {
    const rows = await this.#sql.all<{ id: string }>(
      `select id from jobs j where id = any(array(select job from json_to_recordset($1) as r (job text)))
       and customer = $2 and (select seq from open_jobs where seq = j.seq) is not null`,
      jobs.map((job) => ({ job })),
      customer,
    );
    return rows.map(({ id }) => id);
  }

  async prune(minute: number, time: number): Promise<void> {
    await this.#sql.run("delete from rates where minute < $1", minute);
    await this.#sql.run("delete from cancellations where seen_at < $1", time);
  }
}
