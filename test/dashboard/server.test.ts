import { once } from "node:events";
import { get } from "node:http";
import { describe, expect, test } from "vitest";
import { openDashboard } from "../../src/dashboard/open.js";
import { dashboardSettings } from "../../src/dashboard/settings.js";
import { defineRunner, type JobRunner } from "../../src/index.js";
import { shout } from "../client/rig.js";
import { startRig } from "../support/rig.js";
import { flaky, startWithDashboard } from "./rig.js";

/** Unlike fetch, this lets a test name the Host. */
async function statusOf(url: string, headers: Record<string, string>) {
  const [response] = await once(get(url, { headers, agent: false }), "response");
  response.resume();
  return response.statusCode;
}

describe("access", () => {
  test("every call needs the token, and the page and the probes none", async () => {
    const { origin, api } = await startWithDashboard();
    const reads = ["status", "jobs", "jobs/abcd", "nodes", "relays", "earnings", "series", "forms"];
    const calls = [
      ...reads.map((path) => ["GET", path]),
      ...["jobs/abcd/cancel", "jobs/abcd/retry", "forms/abcd"].map((path) => ["POST", path]),
    ];
    for (const [method, path = ""] of calls) {
      for (const headers of [undefined, { authorization: `Bearer ${"0".repeat(48)}` }]) {
        expect((await fetch(`${origin}/api/${path}`, { method, headers })).status, path).toBe(401);
      }
      expect((await api(path, { method })).status, path).toBe(path.includes("abcd") ? 400 : 200);
    }
    for (const path of ["/", "/main.js", "/healthz", "/metrics"]) expect(await statusOf(origin + path, {})).toBe(200);
  });

  test("a foreign Host or Origin is refused even with the token, and a tunnel's port is not", async () => {
    const { origin, headers } = await startWithDashboard();
    const status = (more: object, path = "/api/status") => statusOf(origin + path, { ...headers, ...more });
    for (const host of ["example.com", "127.0.0.1.example.com", "localhost.example.com:80"]) {
      for (const path of ["/", "/api/status", "/metrics"]) expect(await status({ host }, path), host).toBe(403);
    }
    for (const site of ["https://example.com", "null", "http://127.0.0.1:1"]) {
      expect(await status({ origin: site }), site).toBe(403);
    }
    expect(await status({ origin })).toBe(200);
    for (const host of ["localhost:9", "[::1]:9"]) expect(await status({ host, origin: `http://${host}` })).toBe(200);
  });

  test("the page may load nothing from elsewhere, and may not be framed", async () => {
    const { origin } = await startWithDashboard();
    const policy = (await fetch(origin)).headers.get("content-security-policy") ?? "";
    expect(policy).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
    expect(new Set(policy.split("; ").flatMap((rule) => rule.split(" ").slice(1)))).toEqual(
      new Set(["'none'", "'self'", "'script'", "blob:"]),
    );
  });

  test("the probes' own port answers to any name, and has no page", async () => {
    const { poolLines, headers } = await startWithDashboard({ env: { POOL_PROBES_PORT: "0" } });
    const { address } = JSON.parse(poolLines.find((line) => line.includes("Serving /metrics")) ?? "");
    const paths = ["/healthz", "/metrics", "/", "/api/status"];
    const statuses = paths.map((path) => statusOf(address + path, { ...headers, host: "pool:9464" }));
    expect(await Promise.all(statuses)).toEqual([200, 200, 404, 404]);
  });
});

describe("settings", () => {
  test("with no port there is no dashboard", async () => {
    expect((await startRig({ dashboard: openDashboard })).pool.dashboard).toBeUndefined();
  });

  test("the page stays on loopback wherever the probes listen", () => {
    const env = { POOL_HTTP_PORT: "1", POOL_PROBES_BINDING_ADDRESS: "0.0.0.0" };
    const settings = dashboardSettings({ ...env, POOL_PROBES_PORT: "2" });
    expect(settings).toMatchObject({ page: { host: "127.0.0.1" }, probes: { host: "0.0.0.0" } });
    expect(() => dashboardSettings(env)).toThrow("needs POOL_PROBES_PORT");
  });

  test("a port that is taken or is no port stops the start", async () => {
    const { port } = new URL((await startWithDashboard()).origin);
    await expect(startWithDashboard({ env: { POOL_HTTP_PORT: port } })).rejects.toThrow("Set another POOL_HTTP_PORT");
    await expect(startWithDashboard({ env: { POOL_HTTP_PORT: "web" } })).rejects.toThrow('POOL_HTTP_PORT is "web"');
  });
});

test.each([
  ["jobs?state=gone", "state"],
  ["jobs?before=soon", "before"],
  ["jobs?customer=me", "customer"],
  ["series?step=7", "step"],
])("%s is refused with the cause", async (path, cause) => {
  const response = await (await startWithDashboard()).api(path);
  expect([response.status, await response.json()]).toEqual([400, { error: expect.stringContaining(cause) }]);
});

test("a retried job counts once, and its wait for the retry is no latency", async () => {
  const { join, call, api, read } = await startWithDashboard();
  const behaviour = { fails: true };
  await join([flaky("Flaky", behaviour)]);
  const job = await call("flaky", { text: "this" });
  const counted = async () => (await read("series")).filter(({ result, error }) => result || error);
  await expect.poll(counted).toMatchObject([{ error: 1 }]);
  behaviour.fails = false;
  await api(`jobs/${job.id}/retry`, { method: "POST" });
  await expect.poll(counted).toMatchObject([{ error: 0, result: 1 }]);
  const { finishedAt, retriedAt } = await read(`jobs/${job.id}`);
  expect((await counted())[0].latency.p50).toBeLessThanOrEqual(1 + 1.2 * (finishedAt - retriedAt));
});

describe("a trial", () => {
  function formOf(values: object, encrypt = false) {
    const form = new FormData();
    for (const [name, value] of Object.entries(values)) form.set(`in/${name}`, value);
    if (encrypt) form.set("encrypt", "on");
    return form;
  }

  async function prepare(runner: JobRunner = shout()) {
    const rig = await startWithDashboard();
    await rig.join([runner], rig.nwc());
    await expect.poll(() => rig.read("forms")).toHaveLength(1);
    const [form] = await rig.read("forms");
    const post = (body: string | FormData, signal?: AbortSignal) =>
      rig.api(`forms/${form.id}`, { method: "POST", body, signal });
    async function lastNews(values: object, encrypt = false) {
      const text = await (await post(formOf(values, encrypt))).text();
      return JSON.parse(text.trim().split("\n").at(-1) ?? "");
    }
    return { ...rig, post, lastNews };
  }

  test.each([false, true])("returns the result (encrypted: %s)", async (encrypt) => {
    const { lastNews, read } = await prepare();
    expect(await lastNews({ text: '"é"', times: "2" }, encrypt)).toEqual({ type: "result", text: '"É""É"' });
    await expect.poll(async () => (await read("jobs")).jobs).toMatchObject([{ encrypted: encrypt, state: "result" }]);
  });

  test("reaches a runner that has a key of its own", async () => {
    const sockets = { in: { text: { type: "string" } } };
    const runner = defineRunner({ name: "Feed", meta: { kind: 5300, id: "feed" }, sockets, run: () => "[]" });
    const { lastNews } = await prepare(runner);
    expect(await lastNews({ text: "a" }, true)).toEqual({ type: "result", text: "[]" });
  });

  test("says what is wrong with its input, and sends nothing", async () => {
    const { lastNews, post, read } = await prepare();
    expect(await lastNews({ text: "a", times: "few" })).toEqual({
      type: "problems",
      problems: { "in/times": "This must be a whole number." },
    });
    expect((await post("{")).status).toBe(400);
    expect((await post("x".repeat(34_000_000))).status).toBe(413);
    expect((await read("jobs")).jobs).toEqual([]);
  });

  test("is cancelled when the page disconnects", async () => {
    const { post, read } = await prepare(flaky());
    const leaving = new AbortController();
    await post(formOf({ text: "wait" }), leaving.signal);
    await expect.poll(() => read("jobs")).toMatchObject({ jobs: [{ state: "claimed" }] });
    leaving.abort();
    await expect.poll(() => read("jobs")).toMatchObject({ jobs: [{ state: "cancelled" }] });
  });
});
