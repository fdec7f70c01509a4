import { spawn, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { shout } from "../client/rig.js";
import { POSTGRES_BIN, startPostgres } from "../support/databases.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { onPath } from "../support/path.js";
import { freePort, Program } from "../support/processes.js";
import { scratchDir } from "../support/rig.js";
import { flaky, startWithDashboard } from "./rig.js";

async function readiness(origin: string) {
  const response = await fetch(`${origin}/readyz`);
  return { status: response.status, ...JSON.parse(await response.text()) };
}

async function scrape(origin: string) {
  return (await fetch(`${origin}/metrics`)).text();
}

test("a pool is ready, with no node, while one of its relays is up", async () => {
  const [first, second] = [new FaultyRelay(), new FaultyRelay()];
  onTestFinished(() => second.close());
  const urls = [(await first.listen()).url, (await second.listen()).url];
  const { origin } = await startWithDashboard({ env: { NOSTR_RELAYS: `${urls[0]},${urls[1]}/?key=hush` } });
  await expect.poll(() => readiness(origin)).toEqual({ status: 200, ready: true, database: true, relays: true });
  await expect.poll(() => scrape(origin)).toContain(`openagents_relay_up{relay="${urls[1]}"} 1`);
  expect(await scrape(origin)).not.toContain("hush");
  await first.close();
  await expect.poll(() => scrape(origin)).toContain(`openagents_relay_up{relay="${urls[0]}"} 0`);
  expect(await readiness(origin)).toMatchObject({ status: 200 });
  await second.close();
  await expect.poll(() => readiness(origin)).toEqual({ status: 503, ready: false, database: true, relays: false });
  expect((await fetch(`${origin}/healthz`)).status).toBe(200);
});

test("a pool is not ready while its database is down, and still answers", async ({ skip }) => {
  skip(!POSTGRES_BIN, "PostgreSQL is not installed.");
  const server = await startPostgres({ fsync: "off" });
  onTestFinished(() => server.stop());
  const { origin, api } = await startWithDashboard({ env: { DATABASE_URL: server.url } });
  await expect.poll(() => readiness(origin)).toMatchObject({ status: 200 });
  await server.crash();
  await expect.poll(() => readiness(origin)).toMatchObject({ status: 503, database: false, relays: true });
  expect(await scrape(origin)).toContain("openagents_database_up 0");
  expect((await api("jobs")).status).toBe(503);
  expect((await fetch(`${origin}/healthz`)).status).toBe(200);
  await server.start();
  await expect.poll(() => readiness(origin)).toMatchObject({ status: 200 });
  expect(await scrape(origin)).toContain("openagents_database_up 1");
});

test("no node and no customer adds a series", async () => {
  const { origin, join, call } = await startWithDashboard();
  const series = async () => (await scrape(origin)).match(/^openagents\S+/gm);
  const before = await series();
  await join([shout(), flaky()]);
  await (await call("shout", { text: "a" })).result();
  await expect((await call("flaky", { text: "b" })).result()).rejects.toThrow();
  expect(before).toContain('openagents_jobs_finished_total{outcome="error"}');
  expect(await series()).toEqual(before);
});

test("Prometheus scrapes the pool, and promtool finds no fault", async ({ skip }) => {
  skip(!onPath("prometheus"), "There is no prometheus on the PATH.");
  const rig = await startWithDashboard();
  const dir = scratchDir();
  const address = `127.0.0.1:${await freePort()}`;
  const job = { job_name: "pool", scrape_interval: "1s", static_configs: [{ targets: [new URL(rig.origin).host] }] };
  writeFileSync(join(dir, "prometheus.yml"), JSON.stringify({ scrape_configs: [job] }));
  const flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=${address}`];
  const prometheus = new Program(spawn("prometheus", flags, { cwd: dir }));
  onTestFinished(async () => void (await prometheus.end("SIGKILL")));

  await rig.join([shout(), flaky()]);
  for (const text of ["a", "b", "c"]) await (await rig.call("shout", { text })).result();
  await expect((await rig.call("flaky", { text: "d" })).result()).rejects.toThrow();
  await rig.call("flaky", { text: "wait" });
  await prometheus.line("Server is ready");
  for (const [query, value] of Object.entries({
    openagents_jobs_received_total: "5",
    'openagents_jobs_finished_total{outcome="result"}': "3",
    'openagents_jobs_finished_total{outcome="error"}': "1",
    'openagents_job_duration_seconds_bucket{le="+Inf"}': "3",
    openagents_jobs_open: "1",
    openagents_nodes_connected: "1",
    openagents_relay_up: "1",
    openagents_outbox_depth: "0",
  })) {
    const url = `http://${address}/api/v1/query?${new URLSearchParams({ query })}`;
    const ask = async () => JSON.parse(await (await fetch(url)).text()).data.result[0]?.value[1];
    await expect.poll(ask, { message: query }).toBe(value);
  }
  const lint = spawnSync("promtool", ["check", "metrics"], { input: await scrape(rig.origin), encoding: "utf8" });
  expect([lint.status, lint.stderr]).toEqual([0, ""]);
});
