import type { Sql } from "../drivers/database.js";

/** How many bytes each node's cache and disks use. */
export class StorageUsageTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /**
   * Locks the owner's row and returns its bytes in use. Every change to a node's storage starts with this, so that
   * processes take turns.
   */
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

  /** Sums the bytes of the owners whose ids start with the prefix. Expired data counts until it is deleted. */
  async total(prefix = ""): Promise<number> {
    const [row] = await this.#sql.all<{ bytes: number | null }>(
      "select cast(sum(bytes) as bigint) as bytes from storage_owners where id like $1",
      `${prefix}%`,
    );
    return row?.bytes ?? 0;
  }

  /** Returns any one node that has a disk or blob which had expired by the time. */
  async ownerWithExpired(time: number): Promise<string | undefined> {
    const [row] = await this.#sql.all<{ owner: string }>(
      `select owner from disks where expires_at <= $1
       union all select owner from blobs where expires_at <= $1 limit 1`,
      time,
    );
    return row?.owner;
  }
}
