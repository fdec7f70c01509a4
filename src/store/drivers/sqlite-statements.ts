import type Libsql from "libsql";
import type { SqlParameter, SqlRows } from "./database.js";

const RECORDSET = /json_to_recordset\(\$1\)\s+as (\w+)\s*\(([^)]+)\)/g;
/** Binding rows value by value takes half the time that reading them from JSON does, but a statement for each size. */
const SIZES = [1, 4, 16, 32, 64];

interface Translation {
  /** The fields that it reads of each row. */
  columns: string[];
  bySize: Map<number, Libsql.Statement>;
}

/** The store's statements, translated for SQLite and prepared once. */
export class SqliteStatements {
  readonly #prepare: (text: string) => Libsql.Statement;
  readonly #translations = new Map<string, Translation>();

  constructor(prepare: (text: string) => Libsql.Statement) {
    this.#prepare = prepare;
  }

  /** The values are bound as one array, since libsql aborts the process on a lone Buffer. */
  execute(method: "all" | "run", text: string, parameters: SqlParameter[]): unknown {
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

/** Translates the few things in the store's SQL that only PostgreSQL reads. With one writer, no row needs a lock. */
function toSqlite(text: string, columns: string[], size: number, taken: number): string {
  // The rows are numbered, and `$1` says how many of them are in use.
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
