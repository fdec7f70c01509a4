import { join } from "node:path";
import { expect, test } from "vitest";
import { AGENT_MIGRATIONS } from "../../src/agent/store/migrations.js";
import { systemClock } from "../../src/base/clock.js";
import type { Database } from "../../src/store/drivers/database.js";
import { openSqliteFile } from "../../src/store/migrations/sqlite-file.js";
import { scratchDir } from "../support/rig.js";
import { openStore } from "./rig.js";

const CREATE = "create table t (x integer); insert into t values (1)";
const ADD = "insert into t values (2)";

const query = (database: Database, text: string) => database.read((sql) => sql.all(text));

/** Opens the file with these migrations, runs one query, and closes it. */
async function queryFile(path: string, migrations: readonly string[], text = "select x from t") {
  const database = await openSqliteFile(path, migrations, systemClock);
  return query(database, text).finally(() => database.close());
}

test("each migration runs once, and a file from a later release is refused", async () => {
  const path = join(scratchDir(), "test.db");
  expect(await queryFile(path, [CREATE])).toEqual([{ x: 1 }]);
  expect(await queryFile(path, [CREATE, ADD])).toEqual([{ x: 1 }, { x: 2 }]);
  await expect(queryFile(path, [CREATE])).rejects.toThrow("a later release");
  expect(await queryFile(path, [CREATE, ADD])).toEqual([{ x: 1 }, { x: 2 }]);
});

test("a migration that fails changes nothing, and leaves the file unlocked", async () => {
  const path = join(scratchDir(), "test.db");
  await queryFile(path, [CREATE]);
  await expect(queryFile(path, [CREATE, ADD, "insert into absent values (3)"])).rejects.toThrow("absent");
  expect(await queryFile(path, [CREATE])).toEqual([{ x: 1 }]);
});

test("a new agent's file has only the agent's tables and the outbox", async () => {
  const tables = "select name from sqlite_schema where type = 'table' order by name";
  expect(await queryFile(":memory:", AGENT_MIGRATIONS, tables)).toEqual(
    ["agent_history", "agent_log", "agent_signals", "agent_values", "outbox", "outbox_items"].map((name) => ({ name })),
  );
});

test("the agent's outbox has the same columns and indexes as the pool's, since one class works on both", async () => {
  // Only the pool looks for delayed results of jobs.
  const schema =
    "select sql from sqlite_schema where tbl_name like 'outbox%' and name != 'outbox_delayed' order by name";
  const ofPool = await query((await openStore()).database, schema);
  expect(ofPool).not.toEqual([]);
  expect(await queryFile(":memory:", AGENT_MIGRATIONS, schema)).toEqual(ofPool);
});
