import { randomBytes } from "node:crypto";
import { cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { AddressGuard } from "../../src/base/address-guard.js";
import { Client } from "../../src/client/index.js";
import { defineRunner } from "../../src/index.js";
import { untilAnnounced } from "../../src/testing/announced.js";
import { statusOf } from "../support/customer.js";
import { scratchDir } from "../support/rig.js";
import { copy, startBlossom, startFileRig } from "./rig.js";

const RESULTS = { file: () => randomBytes(1000), text: () => "é".repeat(100_000) };
const read = async (job) => (await job.result()).file?.bytes();

/** Starts a pool whose outside server changes each result once the pool has read it back, if `changes` is set. */
async function start(run, { changes = true, ...more } = {}) {
  const server = await startBlossom();
  const paid = defineRunner({ name: "paid", price: 5000, run, ...more });
  const guard = new AddressGuard({ isPublic: (address) => address === "127.0.0.1" });
  const rig = await startFileRig([paid], { guard, env: { BLOSSOM_SERVERS: server.url, POOL_FILES_PORT: "" } });
  let gets = 0;
  server.refusesGet = () => {
    if (changes && gets++ > 0) server.fault = "corrupt";
    return false;
  };
  const buy = (encrypt = true) => rig.call("paid", {}, { budget: 5000, encrypt });
  const states = (pool = rig.pool) =>
    expect.poll(async () => (await pool.admin.payments()).payments.map(({ state }) => state));
  return { ...rig, server, buy, states };
}

describe.for(Object.entries(RESULTS))("a paid %s that an outside server has changed is owed", ([, run]) => {
  test.for([false, true])("once the client has failed to read it (encrypt: %s)", async (encrypt) => {
    const { buy, states, query } = await start(run);
    const job = await buy(encrypt);
    await expect(read(job)).rejects.toMatchObject({ code: "transfer-failed" });
    await states().toEqual(["owed"]);
    expect(await job.refund()).toMatchObject({ msats: 5000, state: "claimed" });
    await expect.poll(async () => (await query({ "#e": [job.id] })).map(statusOf)).toContain("refund-owed");
  });

  test("if another process comes back for it", async () => {
    const { buy, states, server, relay, network } = await start(run, { changes: false });
    const job = await buy();
    await job.result();
    server.fault = "corrupt";
    const later = new Client({ relays: [relay.url], wallet: network.nwc("customer") });
    onTestFinished(() => later.close());
    await expect(later.resume(job.handle).then(read)).rejects.toMatchObject({ code: "transfer-failed" });
    await states().toEqual(["owed"]);
  });
});

test("a claim counts if it was made while the pool was away, and a restore has lost the job", async () => {
  const { buy, states, server, restart, dataDir } = await start(RESULTS.file, { changes: false });
  const backup = scratchDir();
  await restart(() => cpSync(dataDir, backup, { recursive: true }));
  const job = await buy();
  await job.result();
  const pool = await restart(async () => {
    server.fault = "corrupt";
    await read(job).catch(() => job.refund());
    for (const name of readdirSync(dataDir)) if (name.startsWith("pool.db")) rmSync(join(dataDir, name));
    cpSync(join(backup, "pool.db"), join(dataDir, "pool.db"));
  });
  await states(pool).toEqual(["owed"]);
});

test("a server that fails briefly makes no debt, and more claims cause no more reads", async () => {
  const { buy, states, server, client } = await start(RESULTS.file, { changes: false });
  const job = await buy();
  await job.result();
  let gets = 0;
  server.refusesGet = () => ++gets <= 3;
  await expect(read(job)).rejects.toThrow("503");
  await client.claimRefund(job.handle, "a@example.com");
  await expect.poll(() => gets).toBe(4);
  await read(job);
  await states().toEqual(["earned"]);
  expect(gets).toBe(5);
});

test("a runner claims for a file that it has bought, if the sub-job that it passes it to fails", async () => {
  const { join, network, client, ask, states } = await start(RESULTS.file);
  const run = async (ctx) => ctx.call("copy", { file: await ctx.call("paid", {}, { budget: 5000 }) });
  const runners = [defineRunner({ name: "buyer", run }), copy()];
  await join(runners, { NWC: network.nwc("customer") });
  await untilAnnounced(client, runners);
  await expect(ask("buyer", {})).rejects.toThrow("hash");
  await states().toEqual(["owed"]);
});

test.for([false, true])("a polling node pays afterwards only for a text that it got (changed: %s)", async (changes) => {
  const { connector, network, pool } = await start(RESULTS.text, { changes, payment: "after" });
  const node = connector();
  const options = { metadata: { nwc: network.nwc("customer") } };
  const before = network.bank.balance("customer");
  const { id: jobId } = await node.requestJob({ runOn: "paid", requestProvider: pool.pubkey }, options);
  await node.getJob({ jobId, wait: 20_000 }, options);
  const { results } = await node.getJob({ jobId, streamPayment: 5000 }, options);
  expect([results[0].status, before - network.bank.balance("customer")]).toEqual(
    changes ? ["ERROR", 0] : ["SUCCESS", 5000],
  );
});
