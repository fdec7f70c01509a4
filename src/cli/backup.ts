import {
  createWriteStream,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import { messageOf, SetupError } from "../base/errors.js";
import { commonSettings } from "../base/settings/common.js";
import { type Environment, setting } from "../base/settings/environment.js";
import { secretKey } from "../base/settings/formats.js";
import type { RemotePool } from "../pool/grpc/remote-pool.js";
import { type CommonOptions, command } from "./command.js";
import { withPool } from "./find-pool.js";
import { printProgress, printResult } from "./output.js";

const POOL_KEY = "pool.key";

export function backupCommand(): Command {
  return command(
    "backup",
    "Copy a running pool's SQLite data and its keys to a new folder",
    "openagents backup ../backups/monday",
  )
    .argument("<folder>", "where to put it; a pool can start with it as its DATA_DIR")
    .action((given: string, options: CommonOptions) =>
      withPool(async (pool, env) => {
        const folder = resolve(given);
        const result = { folder, ...(await backUp(pool, env, folder)) };
        printResult(
          options,
          result,
          `Saved ${result.jobs} jobs (${result.bytes} bytes) and the pool's secret key in ${folder}.\n` +
            "To restore it, stop the pool, and start it with a copy of that folder as its DATA_DIR.",
        );
      }),
    );
}

/** Writes the backup to a temporary folder, and renames that only once it is complete and checked. */
async function backUp(pool: RemotePool, env: Environment, folder: string): Promise<{ jobs: number; bytes: number }> {
  const { SQLITE_FILE } = await import("../store/drivers/open-database.js");
  const { checkSnapshot } = await import("../store/tools/check-snapshot.js");
  if (existsSync(folder)) throw new SetupError(`${folder} is there already. Name a new folder.`);
  const keys = await keysOf(env, (await pool.admin.status()).pubkey);
  const draft = `${folder}.partial-${process.pid}`;
  const path = join(draft, SQLITE_FILE);
  try {
    mkdirSync(draft, { recursive: true, mode: 0o700 });
    printProgress("Copying the database.");
    await pipeline(pool.snapshot(), createWriteStream(path, { mode: 0o600, flush: true }));
    printProgress("Checking the copy.");
    const result = { jobs: await checkSnapshot(path), bytes: statSync(path).size };
    for (const [name, key] of keys) writeFileSync(join(draft, name), key, { mode: 0o600, flush: true });
    renameSync(draft, folder);
    return result;
  } catch (error) {
    throw error instanceof SetupError ? error : new SetupError(`No backup was made in ${folder}: ${messageOf(error)}.`);
  } finally {
    if (existsSync(draft)) rmSync(draft, { recursive: true });
  }
}

/**
 * Returns the key files to back up, by name: those in DATA_DIR, including an embedded node's, and the pool's key even
 * if it comes from POOL_NOSTR_SECRET_KEY.
 */
async function keysOf(env: Environment, pubkey: string): Promise<Map<string, string>> {
  const { Identity } = await import("../nostr/identity.js");
  const { dataDir } = commonSettings(env);
  const names = existsSync(dataDir) ? readdirSync(dataDir).filter((name) => name.endsWith(".key")) : [];
  const keys = new Map(names.map((name) => [name, readFileSync(join(dataDir, name), "utf8")]));
  const key = setting(env, "POOL_NOSTR_SECRET_KEY", secretKey) ?? secretKey.parse(keys.get(POOL_KEY)?.trim() ?? "");
  if (key && new Identity(key).pubkey === pubkey) return keys.set(POOL_KEY, `${Buffer.from(key).toString("hex")}\n`);
  throw new SetupError(
    `The key of the pool ${pubkey} is not here, and its data is of no use without it. Run this with the pool's ` +
      "DATA_DIR, or its POOL_NOSTR_SECRET_KEY.",
  );
}
