import { describe, expect, test, vi } from "vitest";
import { StoreClosedError } from "../../src/store/store.js";
import { addJobs, DATABASES, openStore, request } from "./rig.js";

describe.for(DATABASES)("on $name", ({ use }) => {
  const fresh = use();

  test("writes that come together share a commit, and each gets its own result", async () => {
    const { store, database } = await openStore(await fresh());
    const transaction = vi.spyOn(database, "transaction");
    const double = store.batch(async (_, items: number[]) => items.map((item) => item * 2));
    expect(await Promise.all([double(1), store.write(async () => "other", "lazy"), double(2)])).toEqual([
      2,
      "other",
      4,
    ]);
    expect(transaction).toHaveBeenCalledOnce();
  });

  test("a faulty write leaves no trace, and the rest of its group commits", async () => {
    const { store } = await openStore(await fresh());
    const notified: string[] = [];
    store.on("queued", ({ queue }) => notified.push(queue));
    const write = (queue: string, fault?: "throw" | "constraint") =>
      store.write(async (tx) => {
        const [job] = await addJobs(tx, [request()], [queue]);
        tx.notify("queued", { queue });
        if (fault === "throw") throw new Error("A bug.");
        if (fault) await tx.queues.add([{ queue, job: job.seq, customer: "twice" }]);
      });
    const results = await Promise.allSettled([write("a"), write("b", "throw"), write("c", "constraint"), write("d")]);
    expect(results).toMatchObject([
      { status: "fulfilled" },
      { reason: { message: "A bug." } },
      { reason: { message: expect.stringMatching(/unique/i) } },
      { status: "fulfilled" },
    ]);
    expect(notified).toEqual(["a", "d"]);
    expect(await store.read(({ jobs }) => jobs.countOpen())).toBe(2);
  });

  test("closing commits what waits, and the data is there at the next start", async () => {
    const url = await fresh();
    const { store, dir, close } = await openStore(url);
    const written = store.write((tx) => addJobs(tx, [request()]), "lazy");
    await close();
    const [job] = await written;
    await expect(store.write(async () => {})).rejects.toThrow(StoreClosedError);
    await expect(store.read(({ jobs }) => jobs.countOpen())).rejects.toThrow(StoreClosedError);
    const next = await openStore(url, { dir });
    expect(await next.store.read(({ jobs }) => jobs.find(job.event.id))).toEqual(job);
  });

  test("another key, or an earlier release, is refused", async () => {
    const url = await fresh();
    const { database, dir, close } = await openStore(url);
    await database.transaction((sql) => sql.run("update pool set version = version + 1"));
    await close();
    await expect(openStore(url, { dir, pubkey: "b".repeat(64) })).rejects.toThrow(/belongs to the pool a{64}/);
    await expect(openStore(url, { dir })).rejects.toThrow("a later release");
  });
});

test("a second pool cannot open a SQLite file that is in use", async () => {
  const { dir } = await openStore();
  await expect(openStore(undefined, { dir })).rejects.toThrow("Another pool or agent is using");
});

test("on a full disk writes wait, the outage is logged once, and they commit when there is room", async () => {
  const { store, database, lines } = await openStore();
  const limitPages = (count: number) => database.read((sql) => sql.all(`pragma max_page_count = ${count}`));
  await limitPages(1);
  const transaction = vi.spyOn(database, "transaction");
  const written = store.write((tx) => addJobs(tx, [request("customer", "x".repeat(100_000))]));
  await expect.poll(() => transaction.mock.settledResults.length).toBeGreaterThan(1);
  expect(await store.read(({ jobs }) => jobs.countOpen())).toBe(0);
  await limitPages(1_000_000);
  await written;
  expect(await store.read(({ jobs }) => jobs.countOpen())).toBe(1);
  expect(lines).toEqual([expect.stringContaining("disk is full"), expect.stringContaining("is back")]);
});
