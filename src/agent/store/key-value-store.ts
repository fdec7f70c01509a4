import type { Database, SqlTransaction } from "../../store/drivers/database.js";

const NEVER = Number.MAX_SAFE_INTEGER;

interface Row {
  json: string;
  expires_at: number;
}

/** An agent's named values, such as cursors, counters and caches. Each `ttl` is in milliseconds. */
export class KeyValueStore {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  get<Value>(key: string): Promise<Value | undefined> {
    return this.#database.transaction(async (sql) => parse<Value>(await read(sql, key)));
  }

  set(key: string, value: unknown, ttl?: number): Promise<void> {
    return this.#database.transaction((sql) => write(sql, key, value, ttl === undefined ? NEVER : sql.now + ttl));
  }

  /** Returns the value and deletes it atomically, so that only one of several callers gets it. */
  take<Value>(key: string): Promise<Value | undefined> {
    return this.#database.transaction(async (sql) => {
      const row = await read(sql, key);
      await sql.run("delete from agent_values where key = $1", key);
      return parse<Value>(row);
    });
  }

  /**
   * Adds to a counter, unless that would take it past the limit. Returns whether it added. The counter expires `ttl`
   * after its first use, or with `renew`, after its last.
   */
  count(key: string, options: { amount?: number; limit?: number; ttl: number; renew?: boolean }): Promise<boolean> {
    const { amount = 1, limit = Number.POSITIVE_INFINITY, ttl, renew } = options;
    return this.#database.transaction(async (sql) => {
      const row = await read(sql, key);
      const sum = Math.max(0, (parse<number>(row) ?? 0) + amount);
      if (sum <= limit) await write(sql, key, sum, row && !renew ? row.expires_at : sql.now + ttl);
      return sum <= limit;
    });
  }

  /** Returns the values whose keys start with the prefix. */
  under<Value>(prefix: string): Promise<Value[]> {
    return this.#database.transaction(async (sql) => {
      const text = "select json from agent_values where key >= $1 and key < $2 and expires_at > $3";
      const rows = await sql.all<Row>(text, prefix, `${prefix}\u{10ffff}`, sql.now);
      return rows.map(({ json }) => JSON.parse(json));
    });
  }
}

async function read(sql: SqlTransaction, key: string): Promise<Row | undefined> {
  return (await sql.all<Row>("select * from agent_values where key = $1 and expires_at > $2", key, sql.now))[0];
}

function write(sql: SqlTransaction, key: string, value: unknown, expiresAt: number): Promise<void> {
  return sql.run("insert or replace into agent_values values ($1, $2, $3)", key, JSON.stringify(value), expiresAt);
}

function parse<Value>(row: Row | undefined): Value | undefined {
  return row && JSON.parse(row.json);
}
