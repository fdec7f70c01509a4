import { SetupError } from "../../base/errors.js";
import type { Database, Sql } from "../drivers/database.js";
import { migratePool } from "../migrations/migrate-pool.js";

const PAGE_ROWS = 2000;
/** The most bytes in a page, unless a single row is larger. */
const PAGE_BYTES = 4 * 1024 * 1024;

/** Called after each page, with the number of the table's rows that are copied so far. */
export type CopyProgress = (table: string, copied: number, total: number) => void;

/**
 * Copies every table of a SQLite pool into an empty PostgreSQL database, and returns the number of rows in each. The
 * copy is one transaction, so the target gets everything or nothing.
 */
export async function copyPool(
  source: Database,
  target: Database,
  progress: CopyProgress,
): Promise<Record<string, number>> {
  const pubkey = await source.transaction(async (sql) => {
    const [pool] = await sql.all<{ pubkey: string }>("select pubkey from pool");
    if (!pool) throw new SetupError("The SQLite file holds no pool.");
    await migratePool(sql, pool.pubkey);
    return pool.pubkey;
  });
  return source.read((from) =>
    target.transaction(async (to) => {
      await migratePool(to, pubkey);
      // This transaction is idle while SQLite counts a large table, and must not time out.
      await to.run("set local idle_in_transaction_session_timeout = 0");
      const tables = await from.all<{ name: string }>(
        "select name from sqlite_schema where type = 'table' and name <> 'pool' and name not glob 'sqlite_*' order by rowid",
      );
      for (const { name } of tables) await requireEmpty(to, name);
      const counts: Record<string, number> = {};
      for (const { name } of tables) counts[name] = await copyTable(from, to, name, progress);
      return counts;
    }),
  );
}

async function requireEmpty(to: Sql, table: string): Promise<void> {
  await to.run(`lock table ${table}`);
  if ((await to.all(`select 1 from ${table} limit 1`)).length === 0) return;
  throw new SetupError(`The target is not empty: its table ${table} has rows. Give the URL of a new database.`);
}

async function copyTable(from: Sql, to: Sql, table: string, progress: CopyProgress): Promise<number> {
  const columns = await from.all<{ name: string; type: string }>("select name, type from pragma_table_info($1)", table);
  const total = await count(from, table);
  // JSON cannot hold bytes, so they are sent in PostgreSQL's hex format.
  const values = columns.map(({ name, type }) =>
    type === "bytea" ? `iif(${name} is null, null, '\\x' || hex(${name})) as ${name}` : name,
  );
  const size = columns.map(({ name }) => `ifnull(octet_length(${name}), 0)`).join(" + ");

  let copied = 0;
  for (let after = Number.MIN_SAFE_INTEGER; ; ) {
    const last = lastRowIdOfPage(
      await from.all(
        `select rowid as id, ${size} as bytes from ${table} where rowid > $1 order by rowid limit ${PAGE_ROWS}`,
        after,
      ),
    );
    if (last === undefined) break;
    const rows = await from.all(
      `select ${values.join(", ")} from ${table} where rowid > $1 and rowid <= $2`,
      after,
      last,
    );
    // Unlike `run`, `all` waits for the reply, so that pages do not pile up in memory.
    await to.all(
      `insert into ${table} select * from json_populate_recordset(null::${table}, $1)`,
      JSON.stringify(rows),
    );
    copied += rows.length;
    after = last;
    progress(table, copied, total);
  }
  const arrived = await count(to, table);
  if (arrived !== total)
    throw new Error(`PostgreSQL has ${arrived} of the ${total} rows of ${table}. Nothing was kept.`);

  for (const { name } of columns) {
    const [serial] = await to.all<{ name: string | null }>(
      "select pg_get_serial_sequence($1, $2) as name",
      table,
      name,
    );
    if (serial?.name) await to.run(`select setval($1, max(${name})) from ${table}`, serial.name);
  }
  return total;
}

function lastRowIdOfPage(rows: { id: number; bytes: number }[]): number | undefined {
  let end = rows[0]?.id;
  let sum = 0;
  for (const { id, bytes } of rows) {
    sum += bytes;
    if (sum <= PAGE_BYTES) end = id;
  }
  return end;
}

async function count(sql: Sql, table: string): Promise<number> {
  const [row] = await sql.all<{ count: number }>(`select count(*) as count from ${table}`);
  return row?.count ?? 0;
}
