import type { Sql } from "../drivers/database.js";

/**
 * Our attempts to pay an invoice, as JSON. Each purpose has at most one attempt that has not failed, so nothing is paid
 * twice.
 */
export class AttemptTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Stores an attempt. Returns false if its hash or its purpose is already taken. */
  async add(hash: string, purpose: string, record: string): Promise<boolean> {
    const added = await this.#sql.all(
      "insert into attempts (hash, purpose, record) values ($1, $2, $3) on conflict do nothing returning hash",
      ...[hash, purpose, record],
    );
    return added.length > 0;
  }

  /** A `purpose` of null frees the purpose for another attempt. */
  async update(hash: string, purpose: string | null, record: string): Promise<void> {
    await this.#sql.run("update attempts set purpose = $2, record = $3 where hash = $1", hash, purpose, record);
  }

  async forPurpose(purpose: string): Promise<string | undefined> {
    return (await this.#sql.all<{ record: string }>("select record from attempts where purpose = $1", purpose))[0]
      ?.record;
  }

  async lock(hash: string): Promise<string | undefined> {
    return (await this.#sql.all<{ record: string }>("select record from attempts where hash = $1 for update", hash))[0]
      ?.record;
  }
}
