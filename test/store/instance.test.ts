import { copyFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import { PostgresDatabase } from "../../src/store/drivers/postgres-database.js";
import { SqliteDatabase } from "../../src/store/drivers/sqlite-database.js";
import { Store } from "../../src/store/store.js";
import { checkSnapshot } from "../../src/store/tools/check-snapshot.js";
import { query, startPostgres } from "../support/databases.js";
import { scratchDir } from "../support/rig.js";
import { NO_POSTGRES } from "./rig.js";

describe("a SQLite file", () => {
  /** Opens it as a pool does, and returns whether it is the one that the last start saw. */
  async function isKnown(path: string) {
    const database = new SqliteDatabase(path, systemClock);
    const store = await Store.open(database, "key", systemClock, silentLogger);
    const instance = await database.instance();
    const known = await store.write(async ({ restores, now }) => {
      const last = await restores.find();
      await restores.save({ instance, time: now });
      return last?.instance === instance;
    });
    await store.close();
    return known;
  }

  test("is known again, but a copy in its place is not, and nor is a backup that is written into it", async () => {
    const [path, copy] = ["pool.db", "copy.db"].map((name) => join(scratchDir(), name));
    expect([await isKnown(path), await isKnown(path)]).toEqual([false, true]);
    copyFileSync(path, copy);
    renameSync(copy, path);
    expect([await isKnown(path), await isKnown(path)]).toEqual([false, true]);
    copyFileSync(path, copy);
    await checkSnapshot(copy);
    copyFileSync(copy, path);
    expect(await isKnown(path)).toBe(false);
  });
});

test.skipIf(NO_POSTGRES)("PostgreSQL's instance outlasts a crash, and no other server has it", async () => {
  const servers = await Promise.all([startPostgres(), startPostgres()]);
  for (const { url, stop } of servers) {
    onTestFinished(stop);
    await query(url, "create role pool login; grant create on schema public to pool");
  }
  async function instanceOf({ url }) {
    const database = await PostgresDatabase.open(url.replace("postgres@", "pool@"), systemClock, silentLogger);
    return database.instance().finally(() => database.close());
  }
  const [first, second] = await Promise.all(servers.map(instanceOf));
  await servers[0].restart();
  expect([await instanceOf(servers[0]), second === first]).toEqual([first, false]);
});

test.skipIf(NO_POSTGRES)(
  "PostgreSQL is uninterrupted from a pool's first write until its server restarts",
  async () => {
    const { url, stop, restart } = await startPostgres();
    onTestFinished(stop);
    async function openAndWrite() {
      const database = await PostgresDatabase.open(url, systemClock, silentLogger);
      await database.transaction(async () => {}).finally(() => database.close());
      return database.uninterrupted;
    }
    expect([await openAndWrite(), await openAndWrite()]).toEqual([false, true]);
    await restart();
    expect([await openAndWrite(), await openAndWrite()]).toEqual([false, true]);
  },
);
