import type { Sql } from "../drivers/database.js";

/** How many bytes each node's cache and disks take. */
export class StorageUsageTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Gives the bytes in use. Whatever changes a node's storage calls this first, so that processes take turns. */
  async lock(owner: string): Promise<number> {
    const [row] = await this.#sql.all<{ bytes: number }>(
      `insert into storage_owners (id, bytes) values ($1, 0)
       on conflict (id) do update set bytes = storage_owners.bytes returning bytes`,
      owner,
    );
    return row?.bytes ?? 0;
  }

  async add(owner: string, bytes: number): Promise<void> {
    await this.#sql.run("update storage_owners set bytes = bytes + $2 where id = $1", owner, bytes);
    if (bytes < 0) await this.#sql.run("delete from storage_owners where id = $1 and bytes = 0", owner);
  }

  async total(): Promise<number> {
    const [row] = await this.#sql.all<{ bytes: number | null }>(
      "select cast(sum(bytes) as bigint) as bytes from storage_owners",
    );
    return row?.bytes ?? 0;
  }

  /** A node that has something which expired by this time. */
  async ownerWithExpired(time: number): Promise<string | undefined> {
    const [row] = await this.#sql.all<{ owner: string }>(
      `select owner from disks where expires_at <= $1
       union all select owner from blobs where expires_at <= $1 limit 1`,
      time,
    );
    return row?.owner;
  }
}
