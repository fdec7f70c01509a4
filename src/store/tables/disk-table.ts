import type { Sql } from "../drivers/database.js";

export interface StoredDisk {
  /** A hash of the secret in its URL. */
  id: string;
  owner: string;
  /** A value derived from the disk's encryption key, which detects a wrong or missing key. */
  keyCheck: string;
  version: number;
  expiresAt: number;
}

/** The disks that nodes have created. A disk's files are the blobs whose `shelf` is the disk's id. */
export class DiskTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async insert({ id, owner, keyCheck, version, expiresAt }: StoredDisk): Promise<void> {
    await this.#sql.run(
      "insert into disks (id, owner, key_check, version, expires_at) values ($1, $2, $3, $4, $5)",
      id,
      owner,
      keyCheck,
      version,
      expiresAt,
    );
  }

  async find(id: string, now: number): Promise<StoredDisk | undefined> {
    const [disk] = await this.#sql.all<StoredDisk>(
      `select id, owner, key_check as "keyCheck", version, expires_at as "expiresAt" from disks
       where id = $1 and expires_at > $2`,
      id,
      now,
    );
    return disk;
  }

  async setExpiry(id: string, expiresAt: number): Promise<void> {
    await this.#sql.run("update disks set expires_at = $2 where id = $1", id, expiresAt);
  }

  async incrementVersion(id: string): Promise<void> {
    await this.#sql.run("update disks set version = version + 1 where id = $1", id);
  }

  /** Deletes one of the owner's disks that had expired by the time, and returns its id. */
  async deleteExpired(owner: string, time: number): Promise<string | undefined> {
    const [row] = await this.#sql.all<{ id: string }>(
      "delete from disks where id in (select id from disks where owner = $1 and expires_at <= $2 limit 1) returning id",
      owner,
      time,
    );
    return row?.id;
  }
}
