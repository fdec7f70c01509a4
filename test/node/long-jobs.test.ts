import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { HOUR, SECOND } from "../../src/base/clock.js";
import { LIMITS } from "../../src/base/limits.js";
import { defineRunner } from "../../src/index.js";
import { parseRequest } from "../../src/nip90/request.js";
import { nodeSettings } from "../../src/node/settings.js";
import { describeCause } from "../../src/node/worker/cause.js";
import { initialRecord, transition } from "../../src/pool/jobs/transitions.js";
import { runRunner, startNetwork } from "../../src/testing/index.js";
import { startPolledRig } from "../support/polled-pool.js";
import { Programs, ROOT } from "../support/processes.js";
import { connectorAt } from "../support/rig.js";

test.each([false, "nip44"] as const)(
  "after a deploy, another node skips the finished steps (encrypt: %s)",
  async (encrypt) => {
    const { client, join: joinPool, dataDir, pool, close } = await startNetwork();
    onTestFinished(close);
    const calls: string[] = [];
    const version = (name: string) =>
      defineRunner({
        name: "long",
        async run(ctx) {
          const work = (value) => ctx.step("part", () => (calls.push(name) ? value : undefined));
          const parts = [await work("a private word"), await work(undefined)];
          if (name === "old") {
            calls.push("waits");
            await once(ctx.signal, "abort");
          }
          return [...parts, await work(3)];
        },
      });
    const old = await joinPool([version("old")], { env: { NODE_DRAIN_SECONDS: "0" } });
    const job = await client.call(await client.find("long"), {}, { encrypt });
    await expect.poll(() => calls).toContain("waits");
    const stranger = connectorAt(pool.port).findStep({ job: job.id, token: "", name: "1 part" }, {});
    await expect(stranger).rejects.toMatchObject({ code: "FAILED_PRECONDITION" });
    const stored = readdirSync(dataDir).some((file) => readFileSync(join(dataDir, file)).includes("a private word"));
    expect(stored).toBe(!encrypt);

    const stopped = old.stop();
    await joinPool([version("new")]);
    expect((await job.result()).content).toBe('["a private word",null,3]');
    expect(calls).toEqual(["old", "old", "waits", "new"]);
    await stopped;
  },
  25_000,
);

test("a retry repeats the step that threw, and no other", async () => {
  const calls: string[] = [];
  const flaky = defineRunner({
    name: "flaky",
    retries: 1,
    retryDelay: 0,
    async run(ctx) {
      const bytes = await ctx.step("first", () => calls.push("first") && Buffer.from("kept"));
      await ctx.step("second", () => calls.push("second") && (ctx.retries > 0 || Promise.reject(new Error("Once"))));
      return bytes.toString();
    },
  });
  expect((await runRunner(flaky, {})).result).toBe("kept");
  expect(calls).toEqual(["first", "second", "second"]);
});

test.each([
  [undefined, 3 * HOUR + 30 * SECOND],
  [2 * HOUR, 2 * HOUR],
  [HOUR / 2, HOUR / 2],
])("a three-hour run whose request expires at %s ends at %s", (expiration, end) => {
  const tags = expiration ? [["expiration", String(expiration / SECOND)]] : [];
  const { job, mayRunUntil } = parseRequest({ id: "", pubkey: "", kind: 5003, created_at: 0, tags }, {}, HOUR);
  const at = (now) => ({ customer: "", now, limits: LIMITS });
  const claim = { token: "t", worker: "w", node: "n", runner: "r", timeout: 3 * HOUR };
  const { record } = transition({ ...initialRecord(job, 0), mayRunUntil }, { type: "take", claim }, at(0));
  expect(transition(record, { type: "tick" }, at(end - 1))).toBeUndefined();
  expect(transition(record, { type: "tick" }, at(end)).record.state).toMatchObject({ outcome: "expired" });
});

test("`jobs show` gives a failed job's cause, unless the job is encrypted", async () => {
  const { client, join: joinPool, dataDir, close } = await startNetwork();
  onTestFinished(close);
  const run = () => Promise.reject(new TypeError("Key hunter2-key was refused", { cause: new Error("401") }));
  await joinPool([defineRunner({ name: "broken", run })], {
    env: { MY_API_KEY: "hunter2-key", NODE_SHARE_ERRORS: "true" },
  });
  const programs = new Programs();
  const shown = [false, "nip44"].map(async (encrypt) => {
    const job = await client.call(await client.find("broken"), {}, { encrypt });
    await expect(job.result()).rejects.toThrow("log has the cause");
    return (await programs.command(["jobs", "show", job.id], { DATA_DIR: dataDir })).stdout;
  });
  const [clear, encrypted] = await Promise.all(shown).finally(() => programs.close());
  expect(clear).toMatch(/^cause +TypeError: Key \*\*\* was refused, caused by Error: 401$/m);
  expect(encrypted).toMatch(/^content +encrypted(?![\s\S]*refused)/m);
});

test("by default, only a pool in the node's own process gets an error's message", async () => {
  const { client, join: joinPool, pool, close } = await startNetwork();
  onTestFinished(close);
  const cause = Object.assign(new Error("Login hunter2"), { code: "EACCES" });
  await joinPool([
    defineRunner({ name: "broken", run: () => Promise.reject(new TypeError("/bot123:hunter2", { cause })) }),
  ]);
  const job = await client.call(await client.find("broken"), {}, { encrypt: false });
  await expect(job.result()).rejects.toThrow("log has the cause");
  expect((await pool.admin.job(job.id)).content.cause).toBe("TypeError, caused by Error (EACCES)");
  expect(nodeSettings({ POOL_ADDRESS: "embedded" }).shareErrors).toBe(true);
});

test.each([
  ["keeps steps in its cache", true, ["first", "second", "second"]],
  ["with no cache runs them again", false, ["first", "second", "first", "second"]],
])("a foreign pool %s", async (_, streams, expected) => {
  const { join: joinPool, customer } = await startPolledRig({ streams });
  const calls: string[] = [];
  async function run(ctx) {
    const bytes = await ctx.step("first", () => calls.push("first") && Buffer.from("kept"));
    await ctx.step("second", () => calls.push("second") && (ctx.retries > 0 || Promise.reject(new Error("Once"))));
    return bytes.toString();
  }
  await joinPool([defineRunner({ name: "flaky", retries: 1, retryDelay: 0, run })]);
  expect((await customer.ask(customer.request("flaky"))).content).toBe("kept");
  expect(calls).toEqual(expected);
});

test("a cause holds nothing that looks like a secret", () => {
  const text = `at https://me:pw@example.com/a?key=k with Bearer abc and ${"ab".repeat(32)}`;
  expect(describeCause(text, { env: {}, withMessages: true })).toBe(
    "at https://***@example.com/a?*** with Bearer *** and ***",
  );
});

test("systemd and Compose wait 15 s longer than the node drains by default", () => {
  const unit = readFileSync(join(ROOT, "deploy/openagents.service"), "utf8");
  const seconds = (name) => Number(new RegExp(`${name}=(\\d+)`).exec(unit)[1]);
  const drain = nodeSettings({ POOL_ADDRESS: "embedded" }).drain / SECOND;
  expect([seconds("NODE_DRAIN_SECONDS"), seconds("TimeoutStopSec")]).toEqual([drain, drain + 15]);
  expect(readFileSync(join(ROOT, "compose.yaml"), "utf8")).toContain(`{NODE_DRAIN_SECONDS:-${drain}}s15s`);
});
