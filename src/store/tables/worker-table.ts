import type { Sql } from "../drivers/database.js";
import { currentClaim } from "./job-record.js";
import { ID_OF_OPEN_JOB } from "./job-table.js";

export interface ClaimedJob {
  id: string;
  token: string;
}

/** Node processes. One lease covers all that a process holds, so a heartbeat is one write however busy it is. */
export class WorkerTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async join(worker: string, session: string, leaseUntil: number): Promise<void> {
    await this.#sql.run(
      `insert into workers (id, session, lease_until) values ($1, $2, $3)
       on conflict (id) do update set session = excluded.session, lease_until = excluded.lease_until`,
      worker,
      session,
      leaseUntil,
    );
  }

  /** Does nothing if the worker has joined again since: the end of an old connection must not cut its lease short. */
  async setLease(worker: string, session: string, until: number): Promise<void> {
    await this.#sql.run("update workers set lease_until = $3 where id = $1 and session = $2", worker, session, until);
  }

  claimedBy(worker: string): Promise<ClaimedJob[]> {
    return this.#claimedJobs("worker = $1", worker);
  }

  /** The jobs of the workers whose lease has run out. */
  orphans(now: number): Promise<ClaimedJob[]> {
    return this.#claimedJobs("worker = any(array(select id from workers where lease_until <= $1))", now);
  }

  async prune(before: number): Promise<void> {
    await this.#sql.run(
      "delete from workers where lease_until < $1 and not exists (select 1 from open_jobs where worker = workers.id)",
      before,
    );
  }

  async #claimedJobs(condition: string, parameter: string | number): Promise<ClaimedJob[]> {
    const rows = await this.#sql.all<{ id: string; record: string }>(
      `select ${ID_OF_OPEN_JOB}, record from open_jobs where ${condition}`,
      parameter,
    );
    return rows.map(({ id, record }) => ({ id, token: currentClaim(JSON.parse(record))?.token ?? "" }));
  }
}
