import { SetupError } from "../../base/errors.js";
import type { Sql } from "../drivers/database.js";
import { DEBT_CODES } from "./debt-codes.js";
import { JOBS } from "./jobs.js";
import { ORDERS } from "./orders.js";
import { PAYMENTS } from "./payments.js";
import { STORAGE } from "./storage.js";

/**
 * Each entry takes a database one version on. A released entry never changes.
 * Strangers' text is stored only inside JSON, since libsql cuts a text at NUL and PostgreSQL refuses it.
 */
const MIGRATIONS: readonly string[] = [JOBS, STORAGE, ORDERS, PAYMENTS, DEBT_CODES];

/** Brings the schema up to date, and ties the data to the key that answers its jobs. */
export async function migrate(sql: Sql, pubkey: string): Promise<void> {
  // Of several processes that start together, one migrates and the others wait.
  await sql.run("select pg_advisory_xact_lock(hashtext('openagents migrations'))");
  await sql.run("create table if not exists pool (pubkey text not null, version integer not null)");
  const [pool = { pubkey, version: 0 }] = await sql.all<{ pubkey: string; version: number }>("select * from pool");
  if (pool.pubkey !== pubkey) {
    throw new SetupError(
      `This database belongs to the pool ${pool.pubkey}, but this process has the key of ${pubkey}. ` +
        "Set POOL_NOSTR_SECRET_KEY to that pool's key, or use another database.",
    );
  }
  if (pool.version > MIGRATIONS.length) {
    throw new SetupError("This database was written by a later release of openagents-node. Upgrade to open it.");
  }
  if (pool.version === MIGRATIONS.length) return;
  for (const statement of MIGRATIONS.slice(pool.version).flatMap((step) => step.split(";"))) await sql.run(statement);
  await sql.run("delete from pool");
  await sql.run("insert into pool values ($1, $2)", pubkey, MIGRATIONS.length);
}
