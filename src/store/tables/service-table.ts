import type { Sql } from "../drivers/database.js";

/** What was last published for a service, and when. */
export interface ServicePublication {
  /** A hash of its listing. */
  listing: string;
  listedAt: number;
  /** The time of its last heartbeat event. */
  beatAt: number;
}

/**
 * The services that the pool lists. Replicas on any process lock the service's row, so that only one of them publishes.
 */
export class ServiceTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async lock(id: string): Promise<ServicePublication> {
    await this.#sql.run("insert into services values ($1, '', 0, 0) on conflict do nothing", id);
    const [row] = await this.#sql.all<ServicePublication>(
      `select listing, listed_at as "listedAt", beat_at as "beatAt" from services where id = $1 for update`,
      id,
    );
    return row ?? { listing: "", listedAt: 0, beatAt: 0 };
  }

  async save(id: string, { listing, listedAt, beatAt }: ServicePublication): Promise<void> {
    await this.#sql.run(
      "update services set listing = $2, listed_at = $3, beat_at = $4 where id = $1",
      id,
      listing,
      listedAt,
      beatAt,
    );
  }

  /** Deletes the services whose last heartbeat was before the time, and returns their ids. */
  async deleteStale(before: number): Promise<string[]> {
    const rows = await this.#sql.all<{ id: string }>("delete from services where beat_at < $1 returning id", before);
    return rows.map(({ id }) => id);
  }
}
