import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { MINUTE } from "../../src/base/clock.js";
import { startRelay } from "../../src/relay-server/server.js";
import { Programs } from "../support/processes.js";
import { scene } from "./scene.js";

test("of two pools with one key and two databases, the later stops and says why", async () => {
  const programs = new Programs();
  const relay = await startRelay();
  onTestFinished(() => programs.close().then(relay.close));
  const shared = { NOSTR_RELAYS: relay.url, POOL_NOSTR_SECRET_KEY: randomBytes(32).toString("hex") };
  const first = await programs.pool(shared);
  const second = await programs.command(["pool"], { ...shared, POOL_GRPC_BINDING_PORT: "0" });
  expect(second).toMatchObject({ code: 1, output: expect.stringContaining("and a different database") });
  await first.line("It is told to stop.");
  expect(first.running).toBe(true);
});

test("processes that share a database do not object to each other, nor does a restarted one to its past", async () => {
  const { world, clock, pool, relay } = await scene({ pools: 2 });
  pool.kill();
  pool.start();
  await clock.advance(10 * MINUTE);
  const said = relay.received.flatMap(([type, event]) => (type === "EVENT" && event.kind === 21990 ? event.tags : []));
  expect(new Set(said.filter(([name]) => name === "process").map(String)).size).toBe(3);
  expect(said.filter(([name]) => name === "stop")).toEqual([]);
  expect(world.poolLines.join()).not.toContain("Another pool");
});
