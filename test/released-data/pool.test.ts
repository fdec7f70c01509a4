import { finalizeEvent, nip44, verifyEvent } from "nostr-tools";
import { describe, expect, onTestFinished, test } from "vitest";
import { AddressGuard } from "../../src/base/address-guard.js";
import { silentLogger } from "../../src/base/logger.js";
import { findPool } from "../../src/cli/find-pool.js";
import { defineRunner, type JobContext, type JobRunner } from "../../src/index.js";
import { startPool } from "../../src/pool/index.js";
import { DATABASES } from "../store/rig.js";
import { makeNode } from "../support/rig.js";
import { manifest, moveNodeKey, readFixture, restoreFolder, restorePostgres } from "./fixture.js";

const { jobs } = manifest;
const PRICE = 5000;
const ENCRYPTED = undefined;
const FAILED = "It went wrong.";
const CANCELLED = "The job was cancelled by its customer.";
/** The pool sends these results as soon as it has started. */
const SENDING = expect.stringMatching(/^(delivering|result)$/);

/** For each job: its state, its input, its answer, and then its payments. This is what the release itself showed. */
const EXPECTED = {
  result: ["result", "héllo \0 世界", "released: héllo \0 世界"],
  encryptedResult: ["result", ENCRYPTED, ENCRYPTED],
  error: ["error", "fail", FAILED],
  encryptedError: ["error", ENCRYPTED, ENCRYPTED],
  cancelled: ["cancelled", "hang cancel", CANCELLED],
  expired: ["expired", "nobody", undefined],
  trial: ["result", "free of charge", "released: free of charge"],
  storage: ["result", "clear", manifest.disks.clear],
  encryptedStorage: ["result", ENCRYPTED, ENCRYPTED],
  unsent: [SENDING, "unsent", "released: unsent"],
  encryptedUnsent: [SENDING, ENCRYPTED, ENCRYPTED],

  queued: ["queued", "queued", undefined],
  encryptedQueued: ["queued", ENCRYPTED, ENCRYPTED],
  offered: ["offered", "offered", undefined],
  claimed: ["claimed", "hang", undefined],
  encryptedClaimed: ["claimed", ENCRYPTED, ENCRYPTED],
  awaitingInput: ["awaiting-input", "", undefined],
  delayed: ["delayed", "throw", undefined],
  parent: ["claimed", "hang parent", undefined],

  awaitingPayment: ["awaiting-payment", "not yet paid", undefined, "open 5000"],
  unpaidRefused: ["result", "refused too", "released: refused too", "open 5000"],
  invoiceExpired: ["expired", "unpaid", "The invoice expired unpaid.", "closed 5000"],
  paidRunning: ["claimed", "hang paid", undefined, "held 5000"],
  paid: ["result", "earn", "released: earn", "earned 5000"],
  subJob: ["result", "part", "released: part", "earned 5000"],
  boughtByCommand: ["result", "from the command line", "released: from the command line", "earned 5000"],
  boughtByMandate: ["result", "by mandate", "released: by mandate", "earned 5000"],
  boughtByAgent: ["result", ENCRYPTED, ENCRYPTED, "earned 5000"],
  refunded: ["error", "fail 3", FAILED, "refunded 5000 The job failed."],
  refunding: ["error", "fail 4", FAILED, "owed 5000 The job failed."],

  paidFailed: ["error", "fail 1", FAILED, "owed 5000 The job failed."],
  paidCancelled: ["cancelled", "hang 2", CANCELLED, "owed 5000 The job was cancelled."],
  paidExpired: ["expired", "expire", "The request expired before the job was done.", "owed 5000 The job expired."],
  paidRefused: ["result", "refused", "released: refused", "owed 5000 Every relay refused the result."],
  paidUndelivered: ["result", "undelivered", "released: undelivered", "owed 5000 No relay took the result."],
  paidTwice: ["error", "fail twice", FAILED, "owed 5000 The job failed.", "owed 5000 The job was paid for twice."],
  paidLate: ["cancelled", "late", CANCELLED, "owed 5000 The payment came after the job had ended."],
  paidTooLittle: [
    "awaiting-payment",
    "too little",
    undefined,
    "open 5000",
    "owed 1000 The payment was less than the price.",
  ],
};

const customerKey = Buffer.from(manifest.customerKey, "hex");
const conversationKey = nip44.getConversationKey(customerKey, manifest.pool);
const sockets = { in: { text: { type: "string" } }, out: { output: { type: "string" } } } as const;
const echo = (ctx: JobContext) => `today: ${ctx.getJobInput()?.data}`;
const runner = (name: string, options = {}) => defineRunner({ name, sockets, concurrency: 16, run: echo, ...options });

describe.for(DATABASES)("the released pool's data on $name", ({ use }) => {
  const freshDatabase = use();

  async function openPool() {
    const { dataDir, relay, money, env } = await restoreFolder();
    const DATABASE_URL = await freshDatabase();
    if (DATABASE_URL) await restorePostgres(DATABASE_URL, relay.url);
    /** The names of the customers' relays that the pool wanted to reach. None is resolved or dialled. */
    const lookups: string[] = [];
    const guard = new AddressGuard({ resolve: (name) => Promise.reject(new Error(`offline ${lookups.push(name)}`)) });
    const settings = { ...env, DATABASE_URL, POOL_GRPC_BINDING_PORT: "0" };
    const pool = await startPool({ env: settings, guard, log: silentLogger });
    onTestFinished(() => pool.close());
    moveNodeKey(dataDir, pool.port);

    async function join(...runners: JobRunner[]) {
      const address = { POOL_ADDRESS: "127.0.0.1", POOL_PORT: String(pool.port) };
      const own = { DATA_DIR: dataDir, NWC: money.nwc("provider"), ...address };
      await makeNode(...runners).start({ env: own, log: silentLogger });
    }

    /** Waits until the relay has the job's result, and returns it as its customer reads it. */
    async function resultOf(id: string) {
      const results = () => relay.stored({ kinds: [6003], "#e": [id] });
      await expect.poll(results).toHaveLength(1);
      const [result] = results();
      expect([result.pubkey, verifyEvent(result)]).toEqual([manifest.pool, true]);
      const encrypted = result.tags.some(([name]) => name === "encrypted");
      return encrypted ? nip44.decrypt(result.content, conversationKey) : result.content;
    }

    /** Sends a new, encrypted request from the release's customer, and returns its result. */
    function ask(name: string, ...input: string[]) {
      const content = nip44.encrypt(
        JSON.stringify([
          ["param", "run-on", name],
          ["i", ...input],
        ]),
        conversationKey,
      );
      const tags = [["p", manifest.pool], ["encrypted"]];
      const created_at = Math.floor(Date.now() / 1000);
      const request = finalizeEvent({ kind: 5003, tags, content, created_at }, customerKey);
      relay.add(request);
      return request.id;
    }

    async function paymentsOf(id: string) {
      const { payments } = await pool.admin.job(id);
      return payments.map(({ state, msats, reason = "" }) => `${state} ${msats} ${reason}`.trim()).sort();
    }

    return { pool, admin: pool.admin, dataDir, money, lookups, join, resultOf, ask, paymentsOf };
  }

  test("has every job, with its input, answer and payments", async () => {
    const { pool, admin, paymentsOf } = await openPool();
    const found = {};
    // The newest first, since the offer among them lapses after a few seconds.
    for (const [name, id] of Object.entries(jobs).reverse()) {
      const { state, content } = await admin.job(id);
      found[name] = [state, content?.input[0]?.data, content?.answer, ...(await paymentsOf(id))];
    }
    expect(found).toEqual(EXPECTED);
    expect(pool.pubkey).toBe(manifest.pool);
    expect((await admin.jobs()).jobs.map(({ id }) => id).sort()).toEqual(Object.values(jobs).sort());
    expect((await admin.job(jobs.paidCancelled)).timeline.map(({ event }) => event)).toEqual([
      "received",
      "offered",
      "invoiced",
      "paid",
      "offered",
      "claimed",
      "cancelled by the customer",
    ]);
  });

  test("has the earnings, the nodes and the counts of outcomes", async () => {
    const { admin } = await openPool();
    expect(await admin.earnings()).toEqual({
      total: { earned: 25_000, held: 5000, owed: 46_000, refunded: 5000 },
      byRunner: [
        { runner: "gone", earned: 0, held: 0, owed: 5000, refunded: 0 },
        { runner: "paid", earned: 25_000, held: 5000, owed: 41_000, refunded: 5000 },
      ],
      byDay: [
        { day: "2027-01-01", earned: 25_000, held: 5000, owed: 36_000, refunded: 5000 },
        { day: "2026-12-31", earned: 0, held: 0, owed: 10_000, refunded: 0 },
      ],
    });
    const node = (await admin.nodes()).find(({ id }) => id === manifest.node);
    expect(
      node?.runners
        .map(({ name }) => name)
        .sort()
        .join(" "),
    ).toBe("echo flaky paid paid-after parent storage trial undecided");
    expect((await admin.series()).reduce((sum, { error }) => sum + error, 0)).toBe(6);
  });

  test("sends the unsent results, and finds the customer's relay behind its encrypted address", async () => {
    const { resultOf, lookups } = await openPool();
    expect(await resultOf(jobs.unsent)).toBe("released: unsent");
    expect(await resultOf(jobs.encryptedUnsent)).toBe("released: secret unsent");
    await expect.poll(() => lookups).toContain("customer-relay.invalid");
  });

  test("finishes the open jobs, and neither charges for one nor buys a sub-job again", async () => {
    const { admin, money, join, resultOf, paymentsOf } = await openPool();
    const parent = runner("parent", { run: (ctx) => ctx.call("paid", { text: "part" }, { budget: PRICE }) });
    await join(runner("echo"), runner("away"), runner("undecided"), runner("paid", { price: PRICE }), parent);
    expect(await resultOf(jobs.queued)).toBe("today: queued");
    expect(await resultOf(jobs.encryptedQueued)).toBe("today: released: secret one");
    expect(await resultOf(jobs.offered)).toBe("today: offered");
    expect(await resultOf(jobs.claimed)).toBe("today: hang");
    expect(await resultOf(jobs.encryptedClaimed)).toBe("today: secret hang");
    expect(await resultOf(jobs.awaitingInput)).toBe("today: today: hang");
    expect(await resultOf(jobs.paidRunning)).toBe("today: hang paid");
    await expect.poll(() => paymentsOf(jobs.paidRunning)).toEqual(["earned 5000"]);
    expect(await resultOf(jobs.parent)).toBe("released: part");
    expect([(await admin.jobs()).jobs.length, money.bank.payments]).toEqual([Object.keys(jobs).length, []]);
  });

  test("gives a node its cache and disks, and a new job an old one's result", async () => {
    const { join, resultOf, ask } = await openPool();
    const reader = runner("reader", {
      async run(ctx: JobContext) {
        const name = String(ctx.getJobInput()?.data);
        const disk = await ctx.openStorage(manifest.disks[name]);
        return {
          cached: await ctx.cacheGet(`key of ${name}`, 3, false),
          files: (await disk.list()).sort(),
          note: await disk.readUTF8("/folder/note.txt"),
          bytes: [...(await disk.readBytes("/bytes"))],
        };
      },
    });
    await join(reader, runner("echo"));
    for (const name of ["clear", "secret"]) {
      expect(JSON.parse(await resultOf(ask("reader", name, "text")))).toEqual({
        cached: { cached: name },
        files: ["/bytes", "/folder/note.txt"],
        note: `note of ${name}`,
        bytes: [0, 1, 255],
      });
    }
    expect(await resultOf(ask("echo", jobs.encryptedResult, "job"))).toBe("today: released: secret one");
  });

  test("remembers that the customer has had the day's free job", async () => {
    const { admin, money, join, ask } = await openPool();
    // The bank numbers its invoices, so this skips those that the release was given.
    money.bank.deposit("skipped");
    for (let count = 0; count < 100; count++) money.bank.issue("skipped", { msats: 1, description: "", ttl: 1 });
    await join(runner("trial", { price: PRICE, freeJobsPerDay: 1 }));
    const id = ask("trial", "again", "text");
    await expect.poll(() => admin.job(id).catch(() => undefined)).toMatchObject({ state: "awaiting-payment" });
  });

  test("lets a retry use a debt for a lost job, but not one for a double payment", async () => {
    const { admin, join, resultOf, paymentsOf } = await openPool();
    const lost = [jobs.paidFailed, jobs.paidCancelled, jobs.paidExpired];
    for (const id of [...lost, jobs.paidTwice]) await admin.retry(id);
    for (const id of lost) expect(await paymentsOf(id)).toEqual(["held 5000"]);
    expect(await paymentsOf(jobs.paidTwice)).toEqual(["held 5000", "owed 5000 The job was paid for twice."]);

    await join(runner("paid", { price: PRICE }));
    expect(await resultOf(jobs.paidFailed)).toBe("today: fail 1");
    expect(await resultOf(jobs.paidTwice)).toBe("today: fail twice");
    await expect.poll(() => paymentsOf(jobs.paidFailed)).toEqual(["earned 5000"]);
    await expect
      .poll(() => paymentsOf(jobs.paidTwice))
      .toEqual(["earned 5000", "owed 5000 The job was paid for twice."]);
  });

  test("knows its operator's token, and the refunds that were made or begun", async () => {
    const { admin, dataDir } = await openPool();
    const found = await findPool({ DATA_DIR: dataDir, POOL_ADMIN_TOKEN: readFixture("folder/admin.key").trim() });
    onTestFinished(() => found?.pool.close());
    const [{ hash, wallet }] = (await admin.job(jobs.refunding)).payments;
    expect(await found?.pool.refunds.resume(jobs.refunded, wallet)).toEqual([]);
    expect(await found?.pool.refunds.resume(jobs.refunding, wallet)).toMatchObject([
      { msats: PRICE, bolt11: "", payments: [hash], wallet },
    ]);
    for (const id of [jobs.refunded, jobs.refunding]) await expect(admin.retry(id)).rejects.toThrow("refund has begun");
  });
});
