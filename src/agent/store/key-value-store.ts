import type { Database, SqlTransaction } from "../../store/drivers/database.js";

const NEVER = Number.MAX_SAFE_INTEGER;

interface Row {
  json: string;
  expires_at: number;
}

/** What an agent remembers by name: cursors, counters, caches. Lives are in milliseconds. */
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

  /** Gives the value and forgets it, so that of several callers only one gets it. */
  take<Value>(key: string): Promise<Value | undefined> {
    return this.#database.transaction(async (sql) => {
      const row = await read(sql, key);
      await sql.run("delete from agent_values where key = $1", key);
      return parse<Value>(row);
    });
  }

  /** Adds to a counter, unless that takes it past the limit. It lives from its first use, or if `renew` from its last. */
  count(key: string, options: { amount?: number; limit?: number; ttl: number; renew?: boolean }): Promise<boolean> {
    const { amount = 1, limit = Number.POSITIVE_INFINITY, ttl, renew } = options;
    return this.#database.transaction(async (sql) => {
      const row = await read(sql, key);
      const sum = Math.max(0, (parse<number>(row) ?? 0) + amount);
      if (sum <= limit) await write(sql, key, sum, row && !renew ? row.expires_at : sql.now + ttl);
      return sum <= limit;
    });
  }

  /** The values whose keys start with the prefix. */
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
