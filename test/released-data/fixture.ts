import { cpSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import Libsql from "libsql";
import { onTestFinished, vi } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { startPlayMoney } from "../../src/testing/play-money.js";
import { PlayBank } from "../../src/testing/play-wallet/index.js";
import { query } from "../support/databases.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { scratchDir } from "../support/rig.js";
import manifest from "./manifest.json" with { type: "json" };

export { manifest };

const HERE = fileURLToPath(new URL(".", import.meta.url));

export function readFixture(path: string) {
  return readFileSync(join(HERE, path), "utf8");
}

/** Copies the released folder, and sets the clock to when it was written, until the test ends. */
export async function restoreFolder() {
  vi.useFakeTimers({ toFake: ["Date"], now: manifest.time, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const dataDir = scratchDir();
  cpSync(join(HERE, "folder"), dataDir, { recursive: true });

  const relay = await new FaultyRelay().listen();
  onTestFinished(() => relay.close());
  for (const dump of readdirSync(dataDir).filter((name) => name.endsWith(".sql"))) {
    const database = new Libsql(join(dataDir, dump.replace(/\.sql$/, "")));
    database.exec(readDump(dump, relay.url));
    database.close();
    rmSync(join(dataDir, dump));
  }

  // The same seed gives the wallets that the release used. They are empty, so nothing can be paid a second time.
  const money = await startPlayMoney({ bank: new PlayBank({ clock: systemClock, seed: "released" }) });
  onTestFinished(() => money.close());
  return { dataDir, relay, money, env: { DATA_DIR: dataDir, NOSTR_RELAYS: relay.url } };
}

/** A node's key file is named for its pool's address, and the pool has a new port in each test. */
export function moveNodeKey(dataDir: string, port: number) {
  const pathFor = (poolPort: number) => join(dataDir, `node-127.0.0.1_${poolPort}.key`);
  renameSync(pathFor(manifest.poolPort), pathFor(port));
}

/** Fills an empty PostgreSQL database with the release's schema and rows, and sets its clock like ours. */
export async function restorePostgres(url: string, relayUrl: string) {
  const dump = readDump("pool.db.sql", relayUrl)
    .replace(/^PRAGMA .*$/m, "")
    .replace("seq integer primary key", "seq bigserial primary key")
    .replace(/,X'([0-9a-f]*)'\);$/gim, ",'\\x$1');");
  await query(url, `${dump}; select setval('jobs_seq_seq', max(seq)) from jobs`);
  // The pool takes its time from the database, so this function hides the built-in one of the same name.
  const [{ now }] = await query(url, "select extract(epoch from now()) * 1000 as now");
  await query(
    url,
    `create function public.clock_timestamp() returns timestamptz language sql
       as $$ select pg_catalog.clock_timestamp() - interval '${Math.round(now - Date.now())} milliseconds' $$;
     alter database ${new URL(url).pathname.slice(1)} set search_path = public, pg_catalog`,
  );
}

/** Each test's relay has a new port. Only whole values are replaced, so signed events stay as they were. */
function readDump(name: string, relayUrl: string) {
  return readFixture(`folder/${name}`).replaceAll(`'${manifest.relay}'`, `'${relayUrl}'`);
}
