import { execFileSync, spawn, spawnSync } from "node:child_process";
import { openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startRelay } from "../../src/relay-server/server.js";
import { Customer } from "../support/customer.js";
import { COMMAND, freePort, Programs, ROOT } from "../support/processes.js";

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

test.runIf(HAS_PRLIMIT)("a pool whose log file is on the full disk lives, and logs again afterwards", async () => {
  const programs = new Programs();
  const relay = await startRelay();
  onTestFinished(() => programs.close().then(relay.close));
  const [dir, port] = [programs.dir(), String(await freePort())];
  const logFile = join(dir, "pool.log");
  const pool = spawn(process.execPath, [join(ROOT, COMMAND), "pool"], {
    cwd: dir,
    env: { NOSTR_RELAYS: relay.url, POOL_GRPC_BINDING_PORT: port },
    stdio: ["ignore", "ignore", openSync(logFile, "a")],
  });
  onTestFinished(() => void pool.kill("SIGKILL"));
  await programs.node({ POOL_ADDRESS: "127.0.0.1", POOL_PORT: port }, "test/faults/slow-node.ts");
  const customer = await Customer.connect(relay.url);
  const limitFiles = (bytes: string) => execFileSync("prlimit", [`--pid=${pool.pid}`, `--fsize=${bytes}:`]);

  limitFiles("0");
  const request = await customer.publish(customer.request("slow-echo", [["i", "hello", "text"]]));
  // The pool can write nothing now, so there is no sign to wait for that it has tried.
  await setTimeout(1500);
  expect(pool.exitCode).toBeNull();
  limitFiles("unlimited");
  expect((await customer.outcome(request)).content).toMatch(/^hello /);
  await expect.poll(() => readFileSync(logFile, "utf8")).toContain("The database is back.");
});
