import { expect, test } from "vitest";
import { openMarket } from "../nip90/market.js";
import { makeClient } from "./rig.js";

async function watchedMarket() {
  const market = await openMarket({ kind: 5300, id: "a" });
  const client = makeClient({ relays: [market.relay.url], dial: market.relay.dial, clock: market.clock });
  const discover = (options = {}) => market.finish(client.discover(options));
  const statuses = async (options = {}) => (await discover(options)).map(({ status }) => status);
  return { ...market, client, discover, statuses };
}

test("a node and its listed runner are offline soon after the node stops, and online once it is back", async () => {
  const { clock, leave, joinNode, finish, client, discover, statuses } = await watchedMarket();
  const runner = (await discover()).find(({ host }) => host)?.pool;
  expect(await statuses()).toEqual(["online", "online"]);
  await leave();
  await clock.advance(16_000);
  expect([await statuses(), await statuses({ providers: [runner] })]).toEqual([["offline", "offline"], ["offline"]]);
  expect((await finish(client.find("echo"))).encryption).toContain("nip44");
  await joinNode();
  expect(await statuses()).toEqual(["online", "online"]);
});

test.each([
  ["the same key", "a"],
  ["another key", "b"],
])("a replica with %s stays online when the newest stops", async (_, key) => {
  const { clock, joinNode, statuses } = await watchedMarket();
  await clock.advance(5000);
  const leave = await joinNode(key.repeat(64));
  await leave();
  await clock.advance(60_000);
  expect(await statuses()).toEqual(["online", "online"]);
});
