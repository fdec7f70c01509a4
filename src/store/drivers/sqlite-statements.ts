import type Libsql from "libsql";
import type { SqlParameter, SqlRows } from "./database.js";

const RECORDSET = /json_to_recordset\(\$1\)\s+as (\w+)\s*\(([^)]+)\)/g;
/**
 * The batch sizes for which rows are bound value by value. That is twice as fast as passing JSON, but needs a prepared
 * statement for each size, so a batch is padded up to the next one. Larger batches are passed as JSON.
 */
const SIZES = [1, 4, 16, 32, 64];

interface Translation {
  /** The fields that the statement reads from each row of its batch. */
  columns: string[];
  bySize: Map<number, Libsql.Statement>;
}

/** Translates statements from PostgreSQL's dialect to SQLite's, and caches them as prepared statements. */
export class SqliteStatements {
  readonly #prepare: (text: string) => Libsql.Statement;
  readonly #translations = new Map<string, Translation>();

  constructor(prepare: (text: string) => Libsql.Statement) {
    this.#prepare = prepare;
  }

  /** Values are always bound as one array, because libsql aborts the process when a Buffer is its only argument. */
  execute(wanted: "all" | "run", text: string, parameters: SqlParameter[]): unknown {
    // `run` would leave a query open at its first row, and an open query keeps the file from being shrunk.
    const method = text.startsWith("select") ? "all" : wanted;
    const translation = this.#translations.get(text) ?? { columns: columnsOf(text), bySize: new Map() };
    this.#translations.set(text, translation);
    const { columns, bySize } = translation;
    const [rows, ...rest] = parameters;
    const size = (Array.isArray(rows) && SIZES.find((size) => size >= rows.length)) || 0;
    const statement = bySize.get(size) ?? this.#prepare(toSqlite(text, columns, size, parameters.length));
    bySize.set(size, statement);
    if (!Array.isArray(rows)) return statement[method](parameters);
    return statement[method](
      size ? [rows.length, ...rest, ...valuesOf(rows, columns, size)] : [JSON.stringify(rows), ...rest],
    );
  }
}

function columnsOf(text: string): string[] {
  const lists = [...text.matchAll(RECORDSET)].map(([, , list]) => list);
  return [...new Set(lists.join().match(/\w+(?= \w)/g))];
}

function valuesOf(rows: SqlRows, columns: string[], size: number): unknown[] {
  const values: unknown[] = [];
  for (let index = 0; index < size; index++) {
    const row = rows[index] as Record<string, unknown> | undefined;
    for (const column of columns) values.push(row?.[column] ?? null);
  }
  return values;
}

/**
 * Rewrites the few PostgreSQL-only constructs that the store uses. Locks are dropped, since SQLite has a single writer.
 */
function toSqlite(text: string, columns: string[], size: number, taken: number): string {
  // The first column numbers the rows, and `$1` is the batch's real length, so the padding is filtered out.
  const rows = Array.from(
    { length: size },
    (_, row) => `(${row}, ${columns.map((_, at) => `$${taken + row * columns.length + at + 1}`)})`,
  );
  const source = size ? `(values ${rows}) where column1 < $1` : "json_each($1)";
  const field = (name: string): string =>
    `${size ? `column${columns.indexOf(name) + 2}` : `value ->> '${name}'`} as ${name}`;
  return text
    .replace(RECORDSET, (whole, alias: string) => `(select ${columnsOf(whole).map(field)} from ${source}) as ${alias}`)
    .replaceAll("= any(array(", "in (select * from (")
    .replace(/^select pg_advisory_xact_lock.*/, "select 1")
    .replace(/\bfor update( of \w+)?( skip locked)?/g, "")
    .replace(/\bbigserial\b/g, "integer")
    .replace(/\$(\d+)/g, "?$1");
}
