import { execFile } from "node:child_process";
import { cpSync, realpathSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { POSTGRES_BIN, query } from "../support/databases.js";
import type { Programs } from "../support/processes.js";

/** Makes a backup as the manual says, and returns a function that restores it once the pool is stopped. */
export async function backUp(programs: Programs, dataDir: string, secretKey: string, databaseUrl?: string) {
  const copy = join(programs.dir(), "backup");
  if (databaseUrl) {
    const run = (program: string, ...args: string[]) =>
      promisify(execFile)(join(dirname(realpathSync(join(String(POSTGRES_BIN), "initdb"))), program), args);
    await run("pg_dump", "--format=custom", `--file=${copy}`, databaseUrl);
    return async () => {
      await query(databaseUrl, "drop schema public cascade; create schema public");
      await run("pg_restore", `--dbname=${databaseUrl}`, copy);
    };
  }
  const { code, output } = await programs.command(["backup", copy], {
    DATA_DIR: dataDir,
    POOL_NOSTR_SECRET_KEY: secretKey,
  });
  if (code !== 0) throw new Error(`The backup failed: ${output}`);
  return async () => {
    rmSync(dataDir, { recursive: true });
    cpSync(copy, dataDir, { recursive: true });
  };
}
