import type { Clock } from "../../base/clock.js";
import { dataFile } from "../../base/data-dir.js";
import type { Logger } from "../../base/logger.js";
import type { Database } from "./database.js";
import { SqliteDatabase } from "./sqlite-database.js";

export const SQLITE_FILE = "pool.db";

/** Opens PostgreSQL at the URL, waiting until it is up. Without a URL, opens the SQLite file in `dataDir`. */
export async function openDatabase(
  url: string | undefined,
  dataDir: string,
  clock: Clock,
  log: Logger,
): Promise<Database> {
  if (!url) return new SqliteDatabase(dataFile(dataDir, SQLITE_FILE), clock);
  const { PostgresDatabase } = await import("./postgres-database.js");
  return PostgresDatabase.openWhenUp(url, clock, log);
}
