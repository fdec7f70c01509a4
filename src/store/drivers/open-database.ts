import { existsSync } from "node:fs";
import type { Clock } from "../../base/clock.js";
import { dataFile } from "../../base/data-dir.js";
import { SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import type { Database } from "./database.js";
import { SqliteDatabase } from "./sqlite-database.js";

export const SQLITE_FILE = "pool.db";
/** `openagents migrate` leaves this file beside the SQLite file that it has copied. */
export const MOVED_FILE = "pool.db.moved";

/** Opens PostgreSQL at the URL, waiting until it is up. Without a URL, opens the SQLite file in `dataDir`. */
export async function openDatabase(
  url: string | undefined,
  dataDir: string,
  clock: Clock,
  log: Logger,
): Promise<Database> {
  if (!url) return openSqlite(dataDir, clock);
  const { PostgresDatabase } = await import("./postgres-database.js");
  return PostgresDatabase.openWhenUp(url, clock, log);
}

function openSqlite(dataDir: string, clock: Clock): Database {
  const moved = dataFile(dataDir, MOVED_FILE);
  if (existsSync(moved)) {
    throw new SetupError(
      "This pool has moved to PostgreSQL, so set DATABASE_URL. On its SQLite file it would answer jobs a second time. " +
        `If it has never run on PostgreSQL, delete ${moved} to go back.`,
    );
  }
  return new SqliteDatabase(dataFile(dataDir, SQLITE_FILE), clock);
}
