import { randomBytes } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import Libsql from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { DAY, MINUTE, SECOND, toSeconds } from "../../src/base/clock.js";
import { MIB } from "../../src/base/limits.js";
import { silentLogger } from "../../src/base/logger.js";
import { openPool } from "../../src/pool/pool.js";
import { describeRunner } from "../../src/pool/routing/runner-registry.js";
import { SqliteDatabase } from "../../src/store/drivers/sqlite-database.js";
import { CUSTOMER, POOL, verify } from "../simulation/world/keys.js";
import { FakeClock } from "../support/fake-clock.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { scratchDir } from "../support/rig.js";

/** A pool on a file, with a runner registered. Its allow-list has only CUSTOMER. */
async function poolOnDisk(limits = {}, dir = scratchDir()) {
  const clock = new FakeClock();
  const relay = new FaultyRelay({ clock, verify });
  const { url, dial } = relay;
  const database = new SqliteDatabase(join(dir, "pool.db"), clock);
  onTestFinished(() => database.close());
  const finish = async (work) => (await Promise.all([work, clock.advance(6 * SECOND)]))[0];
  const access = { allows: async (id) => id === CUSTOMER.pubkey };
  const outside = { urls: [url], dial, dialStranger: dial, clock, log: silentLogger };
  const { store } = await finish(openPool({ ...outside, database, identity: POOL, access, limits, verify }));
  await finish(store.write((tx) => tx.runners.markSeen([describeRunner("node", "all", {})], tx.now + 99 * DAY)));
  return {
    clock,
    relay,
    write: (work) => finish(store.write(work)),
    count: async (table) => (await database.read((sql) => sql.all(`select count(*) as n from ${table}`)))[0].n,
    bytes: () => readdirSync(dir).reduce((sum, name) => sum + statSync(join(dir, name)).size, 0),
    statusOf: async ({ id }) => (await store.read((tables) => tables.jobs.find(id)))?.record.state,
    stored: async () => (await database.read((sql) => sql.all("select sum(length(request)) as n from jobs")))[0].n,
    sign: (author, kind, tags, content = "") =>
      author.sign({ kind, tags, content, created_at: toSeconds(clock.now()) }),
  };
}

test("refused requests are stored without their text, and only so many of them", async () => {
  const { clock, relay, sign, count, stored } = await poolOnDisk({ storedRefusals: 30 });
  for (let n = 0; n < 100; n++) relay.add(sign(CUSTOMER.child(`${n}`), 5003, [["p", POOL.pubkey]], "x".repeat(60_000)));
  await clock.advance(SECOND);
  expect(relay.stored({ kinds: [7000] })).toHaveLength(100);
  expect(await stored()).toBeLessThan(100 * 300);
  await clock.advance(MINUTE);
  expect([await count("jobs"), await count("outcomes")]).toEqual([30, 30]);
  // The relay still has the others, and the pool reads them again. It finds its own answers there too.
  relay.restart();
  await clock.advance(10 * SECOND);
  expect(relay.stored({ kinds: [7000] })).toHaveLength(100);
  await clock.advance(MINUTE);
  expect([await count("jobs"), await stored()]).toEqual([30, expect.toSatisfy((length) => length < 30 * 300)]);
});

test("unrelated deletions are stored only up to a total, and do not push out a customer's own", async () => {
  const { clock, relay, sign, count, statusOf } = await poolOnDisk({ storedCancellations: 1000 });
  const request = sign(CUSTOMER, 5003, []);
  relay.add(sign(CUSTOMER, 5, [["e", request.id]]));
  await clock.advance(SECOND);
  const unrelated = () => Array.from({ length: 500 }, () => ["e", randomBytes(32).toString("hex")]);
  for (let n = 0; n < 20; n++) relay.add(sign(CUSTOMER.child(`${n}`), 5, unrelated()));
  await clock.advance(SECOND);
  expect(await count("cancellations")).toBe(1000);
  // This relay honours the deletion, so the request has to come some other way.
  relay.faults.inject = [request];
  relay.restart();
  await clock.advance(5 * SECOND);
  expect(await statusOf(request)).toEqual({ name: "finished", outcome: "cancelled" });
});

test.for(["new", "made without auto-vacuum"])("a file that is %s shrinks after pruning", async (file) => {
  const dir = scratchDir();
  if (file !== "new") new Libsql(join(dir, "pool.db")).exec("create table earlier (id text)");
  const { clock, sign, write, bytes, count } = await poolOnDisk({}, dir);
  const events = Array.from({ length: 200 }, (_, n) => sign(CUSTOMER, 5003, [], `${n}`.padEnd(60_000)));
  await write(async (tx) => {
    const numbers = await tx.jobs.insert(events);
    const record = { state: { name: "finished", outcome: "error" } };
    await tx.jobs.save(
      events.map((event) => ({ seq: numbers.get(event.id), event, record })),
      tx.now - 8 * DAY,
    );
  });
  expect(bytes()).toBeGreaterThan(10 * MIB);
  await clock.advance(MINUTE);
  expect(await count("jobs")).toBe(0);
  expect(bytes()).toBeLessThan(MIB);
});
