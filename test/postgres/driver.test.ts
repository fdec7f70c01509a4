import { inspect } from "node:util";
import pg from "pg";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { RESPONSE_TIMEOUT } from "../../src/store/drivers/postgres-connection.js";
import type { Store } from "../../src/store/store.js";
import { addJobs, gate, NO_POSTGRES, openStore, record, request, usePostgres } from "../store/rig.js";
import { query } from "../support/databases.js";
import { FakeClock } from "../support/fake-clock.js";
import { startProxy } from "./proxy.js";

const OUTAGE = [expect.stringContaining("is unavailable"), expect.stringContaining("is back")];

function heardBy(store: Store) {
  const queues: string[] = [];
  store.on("queued", ({ queue }) => queues.push(queue));
  return queues;
}

describe.skipIf(NO_POSTGRES)("PostgreSQL", () => {
  const fresh = usePostgres();

  async function twoStores() {
    const url = await fresh();
    const [a, b] = await Promise.all([openStore(url), openStore(url)]);
    return { url, a: a.store, b: b.store };
  }

  const someoneWaits = (url: string) =>
    expect
      .poll(() =>
        query(url, "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"),
      )
      .toHaveLength(1);

  test("processes that start together migrate once, and time is the database's", async () => {
    const url = await fresh();
    const [{ store }] = await Promise.all([
      openStore(url, { clock: new FakeClock(0) }),
      openStore(url),
      openStore(url),
    ]);
    expect(await query(url, "select * from pool")).toHaveLength(1);
    const now = async () => Number((await query(url, "select floor(extract(epoch from now()) * 1000) as now"))[0].now);
    const times = [await now(), await store.write(async (tx) => tx.now), await now()];
    expect(times).toEqual(times.toSorted((x, y) => x - y));
  });

  test("a process skips the jobs that another is taking", async () => {
    const { a, b } = await twoStores();
    const [first, ...rest] = await a.write((tx) => addJobs(tx, [request(), request(), request()], ["queue"]));
    await a.write(async (tx) => {
      expect(await tx.queues.lockFirst("queue", 1)).toEqual([first]);
      expect(await b.write(({ queues }) => queues.lockFirst("queue", 2))).toEqual(rest);
    });
  });

  test("a process that waited for a job's lock sees all that the other made of it", async () => {
    const { url, a, b } = await twoStores();
    const [job] = await a.write((tx) => addJobs(tx, [request()]));
    const changed = { ...job, inputs: '["text"]', record: record({ name: "delayed", until: 1 }) };
    const { waiting } = await a.write(async (tx) => {
      await tx.jobs.lock([job.event.id]);
      const waiting = b.write(({ jobs }) => jobs.lock([job.event.id]));
      await someoneWaits(url);
      await tx.jobs.saveInputs(changed);
      await tx.jobs.save([changed], tx.now);
      return { waiting };
    });
    expect(await waiting).toEqual([changed]);
  });

  test("both sides of a deadlock commit", async () => {
    const { a, b } = await twoStores();
    const gates = { a: gate(), b: gate() };
    const rate = (customer: string, count = 1) => [{ customer, minute: 0, count }];
    let runs = 0;
    const cross = (store: Store, mine: "a" | "b", theirs: "a" | "b") =>
      store.write(async ({ customers }) => {
        runs++;
        await customers.countRequests(rate(mine));
        gates[mine].open();
        await gates[theirs].opened;
        await customers.countRequests(rate(theirs));
      });
    await Promise.all([cross(a, "a", "b"), cross(b, "b", "a")]);
    expect(runs).toBeGreaterThan(2);
    expect(await a.write(({ customers }) => customers.countRequests(rate("a", 0)))).toEqual(rate("a", 2));
  });

  test("each process gets a commit's notifications once, however many, and none of a failed one", async () => {
    const { a, b } = await twoStores();
    const [byA, byB] = [heardBy(a), heardBy(b)];
    const queues = Array.from({ length: 1000 }, (_, index) => `queue\n😀 ${index}`);
    const notify = (store: Store, names: string[], fault?: Error) =>
      store.write(async (tx) => {
        for (const queue of names) tx.notify("queued", { queue });
        if (fault) throw fault;
      });
    await expect(notify(a, ["never"], new Error("A bug."))).rejects.toThrow("A bug.");
    await notify(a, queues);
    await expect.poll(() => byB).toEqual(queues);
    await notify(b, ["x".repeat(8000), "last"]);
    await expect.poll(() => byA).toEqual([...queues, "last"]);
  });

  test.for([
    ["the reply to a commit", "COMMIT", 1],
    ["the commit itself", "lost on its way", 2],
  ] as const)("when %s is lost, the write is done once and its effects follow", async ([, packet, expectedRuns]) => {
    const url = await fresh();
    const proxy = await startProxy(url);
    const { store, lines } = await openStore(proxy.url);
    const heard = heardBy(store);
    let runs = 0;
    proxy.cutAt(packet);
    const [total] = await store.write(async (tx) => {
      runs++;
      const totals = await tx.customers.countRequests([{ customer: "a", minute: 0, count: 1 }]);
      tx.notify("queued", { queue: "lost on its way" });
      return totals;
    });
    expect({ runs, heard, count: total?.count }).toEqual({ runs: expectedRuns, heard: ["lost on its way"], count: 1 });
    expect(await query(url, "select count from rates")).toEqual([{ count: 1 }]);
    expect(lines).toEqual(OUTAGE);
  });

  test("half-open connections are dropped, the outage is logged once, and notifications resume", async () => {
    const url = await fresh();
    const proxy = await startProxy(url);
    const clock = new FakeClock();
    const { store, lines } = await openStore(proxy.url, { clock });
    const other = await openStore(url);
    const [heard, missed] = [heardBy(store), gate()];
    store.on("missed", missed.open);
    proxy.freeze();
    const work = [store.write((tx) => addJobs(tx, [request()])), store.read(({ runners }) => runners.all())];
    // The probe's timer, and one for each connection that awaits a reply.
    await expect.poll(() => clock.pending).toBe(3);
    await clock.advance(RESPONSE_TIMEOUT);
    await Promise.all([...work, missed.opened]);
    expect(lines).toEqual(OUTAGE);
    expect(await store.read(({ jobs }) => jobs.countOpen())).toBe(1);
    await other.store.write(async (tx) => tx.notify("queued", { queue: "again" }));
    await expect.poll(() => heard).toEqual(["again"]);
  });

  test("a statement that is only slow is waited for", async () => {
    const url = await fresh();
    const clock = new FakeClock();
    const [{ store, lines }, other] = await Promise.all([openStore(url, { clock }), openStore(url)]);
    const rates = [{ customer: "a", minute: 0, count: 1 }];
    const { slow } = await other.store.write(async ({ customers }) => {
      await customers.countRequests(rates);
      const slow = store.write((tx) => tx.customers.countRequests(rates));
      await someoneWaits(url);
      const ended = vi.spyOn(pg.Client.prototype, "end");
      onTestFinished(() => ended.mockRestore());
      await clock.advance(RESPONSE_TIMEOUT);
      // The connection over which it checked on the statement has been closed again.
      await expect.poll(() => ended).toHaveBeenCalled();
      return { slow };
    });
    expect(await slow).toMatchObject([{ count: 2 }]);
    expect(lines).toEqual([]);
  });

  test("an idle process notices that it has been cut off", async () => {
    const proxy = await startProxy(await fresh());
    const clock = new FakeClock();
    const { store } = await openStore(proxy.url, { clock });
    let missed = 0;
    store.on("missed", () => missed++);
    proxy.cut();
    await expect.poll(() => clock.advance(2000).then(() => missed)).toBeGreaterThan(0);
  });

  test("a database that cannot be used gets an error that names the cause, and never the password", async () => {
    const url = new URL(await fresh());
    const cases = [
      [Object.assign(new URL(url), { username: "nobody_here", password: "hunter2" }).href, /nobody_here/],
      [Object.assign(new URL(url), { pathname: "no_such_name", password: "hunter2" }).href, /no_such_name/],
      [`postgres://pool:1/hunter2@${url.host}/db`, /%2F/],
      [`postgres://pool:a#hunter2@${url.host}/db`, /%23/],
      [`mysql://pool:hunter2@${url.host}/db`, /must look like postgres:/],
      [await fresh("encoding 'SQL_ASCII' template template0"), /not UTF8/],
    ] as const;
    for (const [given, message] of cases) {
      const error = await openStore(given).catch((error) => error);
      expect(error).toMatchObject({ name: "SetupError", message: expect.stringMatching(message) });
      expect(inspect(error)).not.toContain("hunter2");
    }
  });
});
