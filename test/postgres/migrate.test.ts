import { randomBytes } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import { defineRunner } from "../../src/index.js";
import { startPool } from "../../src/pool/index.js";
import { startRelay } from "../../src/relay-server/server.js";
import type { Database } from "../../src/store/drivers/database.js";
import { openDatabase } from "../../src/store/drivers/open-database.js";
import { copyPool } from "../../src/store/tools/copy-pool.js";
import { AWKWARD, addJobs, NO_POSTGRES, openStore, request, usePostgres } from "../store/rig.js";
import { Customer } from "../support/customer.js";
import { query } from "../support/databases.js";
import { Programs } from "../support/processes.js";
import { makeNode, scratchDir } from "../support/rig.js";

describe.skipIf(NO_POSTGRES)("migrating to PostgreSQL", () => {
  const fresh = usePostgres();

  async function target() {
    const url = await fresh();
    const database = await openDatabase(url, "", systemClock, silentLogger);
    onTestFinished(() => database.close());
    return { url, database };
  }

  test("a job that was queued in SQLite is answered on PostgreSQL", async () => {
    const url = await fresh();
    const relay = await startRelay();
    onTestFinished(() => relay.close());
    const programs = new Programs();
    onTestFinished(() => programs.close());
    const customer = await Customer.connect(relay.url);
    const env = { DATA_DIR: scratchDir(), NOSTR_RELAYS: relay.url, POOL_GRPC_BINDING_PORT: "0" };
    const migrate = (settings = env) => programs.command(["migrate", "--to", url, "--json"], settings);
    const join = async (port: number, ...names: string[]) => {
      const node = makeNode(...names.map((name) => defineRunner({ name, run: () => name })));
      const own = { DATA_DIR: scratchDir(), POOL_ADDRESS: "127.0.0.1", POOL_PORT: String(port) };
      await node.start({ env: own, log: silentLogger });
      return node;
    };

    const before = await startPool({ env, log: silentLogger });
    await (await join(before.port, "away")).stop(0);
    await join(before.port, "here");
    const queued = await customer.publish(customer.request("away"));
    await customer.ask(customer.request("here"));
    const whileRunning = await migrate();
    await before.close();
    expect(whileRunning).toMatchObject({ code: 1, output: expect.stringContaining("Another pool or agent is using") });

    const done = await migrate();
    expect(done).toMatchObject({ code: 0, output: expect.stringContaining("jobs: 2 of 2 rows") });
    expect(JSON.parse(done.stdout).tables).toMatchObject({ jobs: 2, open_jobs: 1, queues: 1 });
    expect(await migrate()).toMatchObject({ code: 1, output: expect.stringContaining("is not empty") });
    expect((await migrate({ ...env, DATA_DIR: scratchDir() })).output).toContain("Set DATA_DIR");
    const onSqlite = startPool({ env, log: silentLogger }).then((pool) => pool.close());
    await expect(onSqlite).rejects.toThrow("has moved to PostgreSQL");

    // A new relay has no requests, so the queued one can only have come through the database.
    const next = await startRelay();
    onTestFinished(() => next.close());
    const after = await startPool({ env: { ...env, NOSTR_RELAYS: next.url, DATABASE_URL: url }, log: silentLogger });
    onTestFinished(() => after.close());
    const listener = await Customer.connect(next.url);
    await join(after.port, "away");
    expect((await listener.ask(listener.request("away"))).content).toBe("away");
    await expect
      .poll(() =>
        query(
          url,
          `select answer::json ->> 'content' as content from jobs join outcomes using (seq) where id = '${queued.id}'`,
        ),
      )
      .toEqual([{ content: "away" }]);
  });

  test("rows arrive as they were, in pages bounded by rows and by bytes, also from a table that is new", async () => {
    const source = await openStore();
    const { url, database } = await target();
    const requests = Array.from({ length: 2001 }, () => request("customer", AWKWARD));
    const jobs = await source.store.write((tx) => addJobs(tx, requests));
    const blobs = [randomBytes(3_000_000), randomBytes(5_000_000), Buffer.alloc(0), null];
    const create = (one: Database) =>
      one.transaction((sql) => sql.run("create table later (id bigserial primary key, data bytea)"));
    await Promise.all([create(source.database), create(database)]);
    for (const blob of blobs)
      await source.database.transaction((sql) => sql.run("insert into later (data) values ($1)", blob));

    const pages: Record<string, number[]> = {};
    const counts = await copyPool(source.database, database, (table, copied) => {
      pages[table] = [...(pages[table] ?? []), copied];
    });
    expect(pages).toEqual({ jobs: [2000, 2001], open_jobs: [2000, 2001], later: [1, 2, 4] });
    expect(counts).toMatchObject({ jobs: 2001, later: 4, outbox: 0 });
    const copies = await query(url, "select data from later order by id");
    expect(copies.map(({ data }) => data?.toString("hex"))).toEqual(blobs.map((blob) => blob?.toString("hex")));
    expect(await query(url, "insert into later (data) values (null) returning id::int")).toEqual([{ id: 5 }]);
    const { store } = await openStore(url);
    expect(await store.read((tables) => tables.jobs.find(jobs[0].event.id))).toEqual(jobs[0]);
  });

  test("when a count is wrong, nothing is kept", async () => {
    const source = await openStore();
    const { url, database } = await target();
    await openStore(url);
    await query(url, "create rule lose as on insert to open_jobs do instead nothing");
    await source.store.write((tx) => addJobs(tx, [request()]));
    await expect(copyPool(source.database, database, () => {})).rejects.toThrow("has 0 of the 1 rows of open_jobs");
    expect(await query(url, "select 1 from jobs")).toEqual([]);
  });
});
