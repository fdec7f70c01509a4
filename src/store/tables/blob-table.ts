import type { Sql } from "../drivers/database.js";

/**
 * The content of one file or cache entry. A blob is immutable: a write makes a new blob, which then takes over the
 * name.
 */
export interface StoredBlob {
  id: string;
  owner: string;
  /** The id of the disk or cache that it is in. `shelf` is the name of the column. */
  shelf: string;
  /** Null while the blob is being written, and after it was replaced or deleted. */
  name: string | null;
  /** A file's path, or a cache entry's version. */
  label: string;
  /** The size that counts against its owner's quota. */
  bytes: number;
  chunks: number;
  expiresAt: number;
}

const COLUMNS = 'id, owner, shelf, name, label, bytes, chunks, expires_at as "expiresAt"';

/** The blobs of nodes' disks and caches. Their content is in the table `chunks`. */
export class BlobTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async exists(id: string, now: number): Promise<boolean> {
    return (await this.#sql.all("select id from blobs where id = $1 and expires_at > $2", id, now)).length > 0;
  }

  async find(shelf: string, name: string, now: number): Promise<StoredBlob | undefined> {
    const [blob] = await this.#sql.all<StoredBlob>(
      `select ${COLUMNS} from blobs where shelf = $1 and name = $2 and expires_at > $3`,
      shelf,
      name,
      now,
    );
    return blob;
  }

  /** Returns a page of one disk's or cache's blobs, ordered by name. */
  labelsAfter(shelf: string, name: string, limit: number): Promise<{ name: string; label: string }[]> {
    return this.#sql.all(
      "select name, label from blobs where shelf = $1 and name > $2 order by name limit $3",
      shelf,
      name,
      limit,
    );
  }

  /** Sums the blobs that have not expired, of the owners whose ids start with the prefix. */
  async liveBytes(ownerPrefix: string, now: number): Promise<number> {
    const [row] = await this.#sql.all<{ bytes: number | null }>(
      `select cast(sum(bytes) as bigint) as bytes from blobs
       where owner in (select id from storage_owners where id like $1) and expires_at > $2`,
      `${ownerPrefix}%`,
      now,
    );
    return row?.bytes ?? 0;
  }

  async reassign(id: string, owner: string, expiresAt: number): Promise<void> {
    await this.#sql.run("update blobs set owner = $2, expires_at = $3 where id = $1", id, owner, expiresAt);
  }

  expired(owner: string, time: number, limit: number): Promise<StoredBlob[]> {
    return this.#sql.all(
      `select ${COLUMNS} from blobs where owner = $1 and expires_at <= $2 order by expires_at limit $3`,
      owner,
      time,
      limit,
    );
  }

  async save({ id, owner, shelf, name, label, bytes, chunks, expiresAt }: StoredBlob): Promise<void> {
    await this.#sql.run(
      `insert into blobs (id, owner, shelf, name, label, bytes, chunks, expires_at)
       values ($1, $2, $3, $4, $5, $6, $7, $8) on conflict (id) do update
       set name = excluded.name, bytes = excluded.bytes, chunks = excluded.chunks, expires_at = excluded.expires_at`,
      id,
      owner,
      shelf,
      name,
      label,
      bytes,
      chunks,
      expiresAt,
    );
  }

  /** Frees the name and makes its blob expire now. Returns whether there was such a blob. */
  async unlink(shelf: string, name: string, now: number): Promise<boolean> {
    const rows = await this.#sql.all(
      "update blobs set name = null, expires_at = $3 where shelf = $1 and name = $2 returning id",
      shelf,
      name,
      now,
    );
    return rows.length > 0;
  }

  async unlinkAll(shelf: string): Promise<void> {
    await this.#sql.run("update blobs set name = null, expires_at = 0 where shelf = $1", shelf);
  }

  async abandonUpload(id: string): Promise<void> {
    await this.#sql.run("update blobs set expires_at = 0 where id = $1 and name is null", id);
  }

  async delete(id: string): Promise<void> {
    await this.#sql.run("delete from blobs where id = $1", id);
  }

  async addChunk(id: string, number: number, data: Buffer): Promise<void> {
    await this.#sql.run("insert into chunks (blob_id, number, data) values ($1, $2, $3)", id, number, data);
  }

  async chunk(id: string, number: number): Promise<Buffer | undefined> {
    const [row] = await this.#sql.all<{ data: Uint8Array }>(
      "select data from chunks where blob_id = $1 and number = $2",
      id,
      number,
    );
    return row && Buffer.from(row.data);
  }

  async deleteChunksFrom(id: string, number: number): Promise<void> {
    await this.#sql.run("delete from chunks where blob_id = $1 and number >= $2", id, number);
  }
}
