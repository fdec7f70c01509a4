import { execFileSync, spawnSync } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { startRelay } from "../../src/relay-server/server.js";
import { Customer } from "../support/customer.js";
import { Programs } from "../support/processes.js";

const HAS_PRLIMIT = spawnSync("prlimit", ["--version"]).status === 0;

async function start() {
  const programs = new Programs();
  const relay = await startRelay();
  onTestFinished(() => programs.close().then(relay.close));
  const pool = await programs.pool({ NOSTR_RELAYS: relay.url });
  const node = await programs.node(pool.address, "test/faults/slow-node.ts");
  const customer = await Customer.connect(relay.url);
  const send = (duration: number) =>
    customer.publish(
      customer.request("slow-echo", [
        ["i", "hello", "text"],
        ["param", "duration", String(duration)],
      ]),
    );
  return { programs, pool, node, customer, send };
}

test("a second pool on the same file refuses, until kill -9 frees the lock; then nothing is missed", async () => {
  const { programs, pool, customer, send } = await start();
  const second = await programs.command(["pool"], { ...pool.settings, POOL_GRPC_BINDING_PORT: "0" });
  expect(second).toMatchObject({ code: 1, output: expect.stringContaining("Another pool or agent is using") });

  const running = await send(500);
  await customer.feedback(running, "processing");
  await pool.end("SIGKILL");
  const meanwhile = await send(0);
  await programs.pool(pool.settings);
  for (const request of [running, meanwhile]) {
    await customer.feedback(request, "success");
    expect(new Set(customer.outcomes(request).map(({ id }) => id)).size).toBe(1);
  }
});

test("a node that gets SIGTERM during a run delivers the result, and then exits", async () => {
  const { node, customer, send } = await start();
  const request = await send(1000);
  await customer.feedback(request, "processing");
  expect(await node.end("SIGTERM")).toEqual({ code: 0, signal: null });
  expect((await customer.outcome(request)).content).toMatch(/^hello /);
});

test.runIf(HAS_PRLIMIT)("a pool whose files cannot grow says so, and goes on once they can", async () => {
  const { pool, customer, send } = await start();
  const limitFiles = (bytes: string) => execFileSync("prlimit", [`--pid=${pool.child.pid}`, `--fsize=${bytes}:`]);
  const running = await send(500);
  await customer.feedback(running, "processing");
  limitFiles("0");
  const meanwhile = await send(0);
  await pool.line("The database is unavailable");
  expect(customer.answers(meanwhile)).toEqual([]);
  limitFiles("unlimited");
  for (const request of [running, meanwhile]) expect((await customer.outcome(request)).content).toMatch(/^hello /);
  await pool.line("The database is back.");
});
