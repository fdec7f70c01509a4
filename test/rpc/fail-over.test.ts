import { expect, test } from "vitest";
import { defineRunner } from "../../src/index.js";
import { startRig } from "../support/rig.js";

test("a node moves to the next address in POOL_ADDRESS when its pool stops", async () => {
  const [first, second] = [await startRig(), await startRig()];
  const POOL_ADDRESS = [first, second].map(({ pool }) => `127.0.0.1:${pool.port}`).join();
  await first.join([defineRunner({ name: "echo", run: async () => "done" })], { POOL_ADDRESS });
  expect(await first.customer.ask(first.customer.request("echo"))).toMatchObject({ pubkey: first.pool.pubkey });
  await first.pool.close();
  expect(await second.customer.ask(second.customer.request("echo"))).toMatchObject({ pubkey: second.pool.pubkey });
});
