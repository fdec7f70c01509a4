import { SetupError } from "../../base/errors.js";
import { type Database, OutageError, type Sql } from "../drivers/database.js";

/**
 * The history of a schema. Each entry is a list of statements, separated by semicolons, that takes a database to the
 * next version, so a database's version is the number of entries that it has run. A released entry never changes.
 *
 * In every schema, text from strangers is stored only inside JSON: libsql cuts a text at NUL, and PostgreSQL refuses it.
 */
export type Migrations = readonly string[];

/** Runs the migrations that a database at `version` lacks. The caller stores the new version in the same transaction. */
export async function runMigrations(sql: Sql, migrations: Migrations, version: number): Promise<void> {
  if (version > migrations.length) {
    throw new SetupError("This database was written by a later release of openagents-node. Upgrade to open it.");
  }
  for (const statement of migrations.slice(version).flatMap((step) => step.split(";"))) await sql.run(statement);
}

/** Runs `migrate` as one transaction on a database that was just opened. If it fails, the database is closed. */
export async function migrateOrClose(database: Database, migrate: (sql: Sql) => Promise<void>): Promise<void> {
  try {
    await database.transaction(migrate);
  } catch (error) {
    await database.close();
    throw error instanceof OutageError ? new SetupError(`The database is unavailable (${error.message}).`) : error;
  }
}
