import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { SECOND, systemClock } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { silentLogger } from "../base/logger.js";
import { commonSettings } from "../base/settings/common.js";
import { readEnvironment } from "../base/settings/environment.js";
import { type Database, OutageError } from "../store/drivers/database.js";
import { type CopyProgress, copyPool } from "../store/tools/copy-pool.js";
import { type CommonOptions, command } from "./command.js";
import { printProgress, printResult } from "./output.js";

export function migrateCommand(): Command {
  return command(
    "migrate",
    "Copy a stopped pool's SQLite data in DATA_DIR to an empty PostgreSQL database",
    "openagents migrate --to postgres://pool@localhost/openagents",
  )
    .requiredOption("--to <url>", "the PostgreSQL database")
    .action(async (options: CommonOptions & { to: string }) => {
      const tables = await copy(commonSettings(readEnvironment()).dataDir, options.to.trim());
      const rows = Object.values(tables).reduce((sum, count) => sum + count, 0);
      printResult(
        options,
        { rows, tables },
        `Copied ${rows} rows, and the counts agree. From now on start the pool with DATABASE_URL and the same key.`,
      );
    });
}

async function copy(dataDir: string, url: string): Promise<Record<string, number>> {
  const { MOVED_FILE, SQLITE_FILE } = await import("../store/drivers/open-database.js");
  const { SqliteDatabase } = await import("../store/drivers/sqlite-database.js");
  const { PostgresDatabase } = await import("../store/drivers/postgres-database.js");
  const path = join(dataDir, SQLITE_FILE);
  if (!existsSync(path)) throw new SetupError(`There is no ${path}. Set DATA_DIR to the pool's folder.`);
  const source = new SqliteDatabase(path, systemClock);
  let target: Database | undefined;
  try {
    target = await PostgresDatabase.open(url, systemClock, silentLogger);
    const tables = await copyPool(source, target, progressLines());
    writeFileSync(join(dataDir, MOVED_FILE), `No pool starts on ${SQLITE_FILE}, since it was copied to PostgreSQL.\n`);
    return tables;
  } catch (error) {
    if (!(error instanceof OutageError)) throw error;
    throw new SetupError(`The copy was interrupted (${error.message}). Run the command again.`);
  } finally {
    await Promise.all([source.close(), target?.close()]);
  }
}

/** Returns a callback that prints a line when a table is done, and once a second during a large one. */
function progressLines(): CopyProgress {
  let printedAt = systemClock.monotonic();
  return (table, copied, total) => {
    if (copied < total && systemClock.monotonic() - printedAt < SECOND) return;
    printedAt = systemClock.monotonic();
    printProgress(`${table}: ${copied} of ${total} rows`);
  };
}
