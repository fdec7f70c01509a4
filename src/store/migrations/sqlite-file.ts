import type { Clock } from "../../base/clock.js";
import type { Database } from "../drivers/database.js";
import { SqliteDatabase } from "../drivers/sqlite-database.js";
import { type Migrations, migrateOrClose, runMigrations } from "./migrate.js";

/**
 * Opens a SQLite file that has a schema of its own, such as an agent's, and brings it up to date. The version is kept
 * in SQLite's `user_version`, which is 0 in a new file.
 */
export async function openSqliteFile(path: string, migrations: Migrations, clock: Clock): Promise<Database> {
  const database = new SqliteDatabase(path, clock);
  await migrateOrClose(database, async (sql) => {
    const [row] = await sql.all<{ user_version: number }>("pragma user_version");
    await runMigrations(sql, migrations, row?.user_version ?? 0);
    await sql.run(`pragma user_version = ${migrations.length}`);
  });
  return database;
}
