import { expect, onTestFinished, test } from "vitest";
import { AddressGuard } from "../../src/base/address-guard.js";
import { defineRunner } from "../../src/index.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { startRig } from "../support/rig.js";
import { openMarket } from "./market.js";

/** A pool whose resolver gives loopback for every name, and a customer's relay there. */
async function withGuard(isPublic: () => boolean) {
  const theirs = await new FaultyRelay().listen();
  onTestFinished(() => theirs.close());
  const rig = await startRig({ guard: new AddressGuard({ resolve: async () => ["127.0.0.1"], isPublic }) });
  await rig.join([defineRunner({ name: "echo", run: () => "done" })]);
  return { ...rig, theirs, byName: `ws://theirs.test:${new URL(theirs.url).port}` };
}

test("answers also go to a customer's public relay, named in clear or in secret", async () => {
  const { customer, pool, theirs, byName, poolLines } = await withGuard(() => true);
  const relays = ["relays", "", "https://theirs.test", byName];
  const results = [
    await customer.ask(customer.request("echo", [relays])),
    await customer.ask(customer.encryptedRequest(pool.pubkey, [["param", "run-on", "echo"], relays])),
  ];
  const ids = (events: { id: string }[]) => events.map(({ id }) => id).sort();
  await expect.poll(() => ids(theirs.stored({ kinds: [6003] }))).toEqual(ids(results));
  expect([theirs.dials, poolLines.join().includes("theirs.test")]).toEqual([1, false]);
});

test("a private relay is dialled neither for an answer nor for an input", async () => {
  let checks = 0;
  const { customer, theirs, byName } = await withGuard(() => ++checks < 0);
  const note = await customer.publish(customer.sign(1, []));
  const tags = [
    ["relays", theirs.url, byName],
    ["i", note.id, "event", `${byName}/hint`],
  ];
  expect((await customer.ask(customer.request("echo", tags))).content).toBe("done");
  await expect.poll(() => checks).toBeGreaterThanOrEqual(3);
  expect(theirs.dials).toBe(0);
});

test("a customer's dead relay delays nothing, is tried ever more rarely, and is served when it is back", async () => {
  const { customer, send, told, addRelay, clock } = await openMarket();
  const theirs = addRelay();
  theirs.faults.handshake = "reset";
  const request = await send(customer.request("echo", [["relays", theirs.url]]));
  expect(told(request)).toEqual(["[]"]);
  await clock.advance(120_000);
  expect(theirs.dials).toBeLessThan(12);
  theirs.faults = {};
  await clock.advance(400_000);
  expect([told(request, theirs), theirs.connections]).toEqual([["[]"], 0]);
});
