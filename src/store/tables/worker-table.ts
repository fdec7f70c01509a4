import type { Sql } from "../drivers/database.js";
import { currentClaim } from "./job-record.js";
import { ID_OF_OPEN_JOB } from "./job-table.js";

export interface ClaimedJob {
  id: string;
  token: string;
}

/**
 * The workers, which are node processes. One lease covers all of a worker's claims, so a heartbeat is one write however
 * many jobs it runs.
 */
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

  /**
   * Does nothing if the worker has a newer session: the end of an old connection must not shorten the new one's lease.
   */
  async setLease(worker: string, session: string, until: number): Promise<void> {
    await this.#sql.run("update workers set lease_until = $3 where id = $1 and session = $2", worker, session, until);
  }

  /** Lengthens a worker's lease, whichever session it has. */
  async extendLease(worker: string, until: number): Promise<void> {
    await this.#sql.run("update workers set lease_until = $2 where id = $1 and lease_until < $2", worker, until);
  }

  /** Whether any process of the node has a lease. A worker's id starts with its node's public key. */
  async hasLease(node: string, now: number): Promise<boolean> {
    const rows = await this.#sql.all("select 1 from workers where id like $1 and lease_until > $2", `${node}%`, now);
    return rows.length > 0;
  }

  claimedBy(worker: string): Promise<ClaimedJob[]> {
    return this.#claimedJobs("worker = $1", worker);
  }

  /** Returns the jobs claimed by workers whose lease has expired. */
  orphans(now: number): Promise<ClaimedJob[]> {
    return this.#claimedJobs("worker = any(array(select id from workers where lease_until <= $1))", now);
  }

  /** Returns when the last lease of each node's workers ends, by the node's key. A worker's id starts with that key. */
  async leasesByNode(): Promise<Map<string, number>> {
    const rows = await this.#sql.all<{ id: string; lease_until: number }>(
      "select id, lease_until from workers order by lease_until",
    );
    return new Map(rows.map(({ id, lease_until }) => [id.slice(0, id.indexOf("/")), lease_until]));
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
