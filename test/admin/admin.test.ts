import { once } from "node:events";
import { npubEncode } from "nostr-tools/nip19";
import { describe, expect, test } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { LIMITS } from "../../src/base/limits.js";
import { defineRunner } from "../../src/index.js";
import type { JobQuery } from "../../src/pool/admin/admin.js";
import { readEarnings, readPaymentPage } from "../../src/pool/admin/earnings.js";
import { searchJobs } from "../../src/pool/admin/job-search.js";
import { withTimelineEntry } from "../../src/pool/jobs/timeline.js";
import { transition } from "../../src/pool/jobs/transitions.js";
import { AWKWARD, addJobs, DATABASES, openStore, record, request } from "../store/rig.js";
import { Customer } from "../support/customer.js";
import { remoteOf, startAdminRig } from "./rig.js";

describe.for(DATABASES)("on $name", ({ use }) => {
  const fresh = use();

  test("jobs are listed, filtered, shown and counted", async () => {
    const { admin, customer, relay, behaviour, pool, reaches } = await startAdminRig(await fresh());
    const stranger = await Customer.connect(relay.url);
    const [failed, unpaid] = [customer.request("free"), customer.request("paid")];
    const done = stranger.request("free", [["i", AWKWARD.toWellFormed(), "text"]]);
    const secret = customer.encryptedRequest(pool.pubkey, [
      ["param", "run-on", "free"],
      ["i", "hush"],
    ]);
    await customer.ask(failed);
    behaviour.failing = false;
    await stranger.ask(done);
    await reaches((await customer.publish(unpaid)).id, "awaiting-payment");
    await customer.ask(secret);

    const ids = async (query: JobQuery) => (await admin.jobs(query)).jobs.map(({ id }) => id);
    expect(await ids({})).toEqual([secret.id, unpaid.id, done.id, failed.id]);
    expect(await ids({ state: "error" })).toEqual([failed.id]);
    expect(await ids({ state: "open", customer: customer.pubkey })).toEqual([unpaid.id]);
    expect(await ids({ state: "finished", runner: "paid" })).toEqual([]);
    expect(await ids({ runner: "paid" })).toEqual([unpaid.id]);
    expect(await ids({ customer: npubEncode(stranger.pubkey) })).toEqual([done.id]);
    expect(await ids({ id: done.id.slice(0, 10).toUpperCase() })).toEqual([done.id]);
    expect(await admin.jobs({ limit: 2, before: (await admin.jobs({ limit: 2 })).next })).toEqual({
      jobs: [done, failed].map(({ id }) => expect.objectContaining({ id })),
    });
    await expect(admin.jobs({ limit: 0 })).rejects.toThrow("from 1 to 1000");
    await expect(admin.job("%")).rejects.toThrow("hexadecimal");
    await expect(admin.job("0".repeat(64))).rejects.toThrow("has no job");

    const shown = await admin.job(done.id.slice(0, 12));
    expect(shown.content).toMatchObject({ input: [{ data: AWKWARD.toWellFormed() }], answer: "done" });
    expect(shown.timeline.filter(({ event }) => event !== "claimed")).toMatchObject([
      { event: "received", time: shown.receivedAt },
      { event: "offered", runner: "free" },
      { event: "completed", state: "result", time: shown.finishedAt },
    ]);
    expect(await admin.job(secret.id)).not.toHaveProperty("content");

    const counted = async () => {
      const points = await admin.series({ step: 10, points: 12 });
      return (["received", "result", "error"] as const).map((key) => points.reduce((sum, one) => sum + one[key], 0));
    };
    await expect.poll(counted).toEqual([4, 2, 1]);
    const slowest = Math.max(...(await admin.series()).map(({ latency }) => latency?.p99 ?? 0));
    const results = (await admin.jobs({ state: "result" })).jobs;
    const took = Math.max(...results.map(({ finishedAt = 0, receivedAt }) => finishedAt - receivedAt));
    expect(slowest).toSatisfy((value: number) => value >= took && value <= 1.2 * took + 1);
  });

  test("a running job is cancelled, and its retry fetches its input again", async () => {
    const { admin, customer, join, reaches, relay, remote } = await startAdminRig(await fresh());
    let aborted = 0;
    const slow = defineRunner({
      name: "slow",
      async run(ctx) {
        if (aborted === 0) aborted += (await once(ctx.signal, "abort")).length;
        return JSON.parse(ctx.getJobInput()?.data ?? "").content;
      },
    });
    const { node } = await join([slow], { NODE_NAME: "Slow" });
    const note = await customer.publish(customer.sign(1, [], "a note"));
    const job = await customer.publish(customer.request("slow", [["i", note.id, "event"]]));
    await reaches(job.id, "claimed");
    const view = async () => (await admin.nodes()).find(({ name }) => name === "Slow");
    expect(await view()).toMatchObject({
      connected: true,
      jobs: 1,
      runners: [{ name: "slow", kinds: [5003], action: {} }],
    });
    await expect(admin.retry(job.id)).rejects.toThrow("has not ended");

    expect((await admin.cancel(job.id)).state).toBe("cancelled");
    expect((await customer.outcome(job)).content).toBe("The job was cancelled by its provider.");
    await expect.poll(() => aborted).toBe(1);
    await expect(admin.cancel(job.id)).rejects.toThrow("has ended");

    await admin.retry(job.id);
    await expect.poll(() => customer.outcomes(job)[1]?.content).toBe("a note");
    await expect(admin.retry(job.id)).rejects.toThrow("has a result");
    await node.stop();
    await expect.poll(view).toMatchObject({ connected: false, jobs: 0 });
    await expect
      .poll(() => remote.admin.relays())
      .toEqual([{ url: expect.stringContaining(relay.url), connected: true, outbox: 0 }]);
  });

  test("only one of several concurrent retries runs, paid for by the job's debt", async () => {
    const { admin, remote, buy, behaviour, reaches, bank } = await startAdminRig(await fresh());
    const { id } = await buy();
    expect((await admin.earnings()).total).toEqual({ earned: 0, held: 0, owed: 21_000, refunded: 0 });
    await admin.retry(id);
    await reaches(id, "error");
    expect((await admin.earnings()).total.owed).toBe(21_000);

    behaviour.failing = false;
    const tries = await Promise.allSettled([admin, remote.admin, admin, remote.admin].map((one) => one.retry(id)));
    expect(tries.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
    await reaches(id, "result");
    await expect
      .poll(async () => (await admin.earnings()).byRunner)
      .toEqual([{ runner: "paid", earned: 21_000, held: 0, owed: 0, refunded: 0 }]);
    expect([behaviour.runs, bank.balance("shop")]).toEqual([3, 21_000]);
  });

  test("a retry does not run a job that is unpaid, or that breaks a limit", async () => {
    const { admin, customer, reaches, behaviour } = await startAdminRig(await fresh());
    const unpaid = await customer.publish(customer.request("paid"));
    await reaches(unpaid.id, "awaiting-payment");
    await admin.cancel(unpaid.id);
    await expect(admin.retry(unpaid.id)).rejects.toThrow("not paid");
    const wide = customer.request("free", Array(LIMITS.inputsPerJob + 1).fill(["i", "x"]));
    await customer.ask(wide);
    await expect(admin.retry(wide.id)).rejects.toThrow("It was refused");
    expect(behaviour.runs).toBe(0);
  });

  test("job searches and earnings continue across slices", async () => {
    const { store, database } = await openStore(await fresh());
    const deps = { store, clock: systemClock };
    const [old] = await store.write((tx) => addJobs(tx, [request()]));
    const count = 12_000;
    await database.transaction(async (sql) => {
      await sql.run("insert into jobs (seq, id, customer, request) select 70000, 'new', customer, request from jobs");
      await sql.run("insert into outcomes select 70000, 0, 'error', null, '', record, null from open_jobs");
      await sql.run(`with recursive n (i) as (select 1 union all select i + 1 from n where i < ${count})
        insert into payments (hash, job, wallet, state, msats, time, runner, record)
        select 'h' || i, '', '', 'earned', 3000000000, i / 7 * cast(100000 as bigint), '"a"', '{}' from n`);
    });
    expect((await searchJobs(deps, { state: "queued" })).jobs).toMatchObject([{ id: old.event.id }]);
    const { total, byDay } = await readEarnings(deps);
    expect([total.earned, byDay.map(({ day }) => day)]).toEqual([count * 3e9, ["1970-01-02", "1970-01-01"]]);

    const debt = { job: "", wallet: "", state: "owed", msats: 1, time: 5, runner: AWKWARD, customer: "" } as const;
    for (const hash of ["a", "b", "c"]) await store.write((tx) => tx.payments.add({ ...debt, hash }));
    const { next } = await readPaymentPage(deps, { state: "owed", limit: 2 });
    expect(await readPaymentPage(deps, { state: "owed", after: next })).toEqual({
      payments: [{ ...debt, hash: "c" }],
    });
  });
});

test("a timeline shows a lost node, and keeps its first and last events", () => {
  const claim = { token: "t", worker: "w", node: "n", runner: "r", timeout: 1 };
  let job = record({ name: "queued" }, 1e9);
  const apply = (step: Parameters<typeof transition>[1], now: number) => {
    job = withTimelineEntry(
      job,
      transition(job, step, { customer: "", now, limits: LIMITS })?.record ?? job,
      step,
      now,
    );
  };
  for (let now = 0; now < 50; now++) {
    apply({ type: "offer", claim }, now);
    apply({ type: "release", ...claim }, now);
  }
  apply({ type: "offer", claim }, 50);
  apply({ type: "tick", keepClaims: false }, 99_000);
  expect([job.marks?.length, job.omitted, job.marks?.[0], job.marks?.at(-1)]).toEqual([
    40,
    62,
    [0, "offer", "offered", "r", "n"],
    [99_000, "lapse", "queued"],
  ]);
});

test("only the operator's token opens the service", async () => {
  const { pool, dataDir } = await startAdminRig();
  const POOL_ADMIN_ADDRESS = `127.0.0.1:${pool.port}`;
  await expect(remoteOf({ POOL_ADMIN_ADDRESS, POOL_ADMIN_TOKEN: "1".repeat(64) })).rejects.toThrow("refused the token");
  await expect(remoteOf({ POOL_ADMIN_ADDRESS, DATA_DIR: `${dataDir}/none` })).rejects.toThrow(
    "POOL_ADMIN_TOKEN is not set",
  );
  const { admin } = await remoteOf({ POOL_ADMIN_ADDRESS, DATA_DIR: dataDir });
  expect((await admin.status()).pubkey).toBe(pool.pubkey);
});
