import { randomBytes } from "node:crypto";
import { finalizeEvent, generateSecretKey, getPublicKey, nip19 } from "nostr-tools";
import { expect, onTestFinished, test } from "vitest";
import { defineRunner } from "../../../src/index.js";
import { FaultyRelay } from "../../support/faulty-relay.js";
import { startRig } from "../../support/rig.js";

const [one, two] = [generateSecretKey(), generateSecretKey()];
const now = () => Math.floor(Date.now() / 1000);
const action = (name: string, kind: number, tags: string[] = []) => ({ template: "{}", meta: { name, kind, tags } });
const names = (texts: string[]) => texts.map((text) => JSON.parse(text).meta?.name ?? JSON.parse(text).name).sort();

function announcement(key: Uint8Array, name: string, actions: ReturnType<typeof action>[], age = 0) {
  const tags = [["d", name], ...actions.map(({ meta }) => ["k", String(meta.kind)])];
  return finalizeEvent({ kind: 31990, created_at: now() - age, tags, content: JSON.stringify({ name, actions }) }, key);
}

async function withRelays(count: number, options: Parameters<typeof startRig>[0] = {}) {
  const relays = await Promise.all(Array.from({ length: count }, () => new FaultyRelay().listen()));
  for (const relay of relays) onTestFinished(() => relay.close());
  const rig = await startRig({ ...options, env: { NOSTR_RELAYS: relays.map(({ url }) => url).join() } });
  return { relays: relays as [FaultyRelay, FaultyRelay], pool: rig.connector() };
}

test("every filter narrows what the relays have, and junk is skipped", async () => {
  const { relays, pool } = await withRelays(2);
  const junk = (d: string, content: string, ...tags: string[][]) =>
    finalizeEvent({ kind: 31990, created_at: now(), tags: [["d", d], ...tags], content }, generateSecretKey());
  relays[0].add(
    announcement(one, "a", [action("old", 5001)], 60),
    announcement(one, "b", [action("draw", 5100, ["tool", "image"]), action("shout", 5003, ["tool"])]),
    junk("app", "{}", ["k", "1"]),
    junk("broken", '{"actions":[null,7,'),
  );
  relays[1].add(announcement(one, "a", [action("sum", 5001)]), announcement(two, "c", [action("find", 5300)]));
  relays[0].faults.inject = [{ ...announcement(two, "forged", [action("steal", 5003)]), sig: "1".repeat(128) }];
  // The relays are asked for announcements only when a node calls.
  expect(JSON.stringify(relays.flatMap(({ received }) => received))).not.toContain("[31990]");

  const actions = async (filter: object) => names((await pool.discoverActions(filter, {})).actions);
  const nodes = async (filter: object) => names((await pool.discoverNodes(filter, {})).nodes);
  expect((await pool.discoverPools({}, {})).pools.sort()).toEqual([getPublicKey(one), getPublicKey(two)].sort());
  expect(await actions({})).toEqual(["draw", "find", "shout", "sum"]);
  expect(await actions({ filterByKinds: [5003, 5300] })).toEqual(["find", "shout"]);
  expect(await actions({ filterByKindRanges: ["5000 - 5099"], filterByKinds: [5300] })).toEqual([
    "find",
    "shout",
    "sum",
  ]);
  expect(await actions({ filterByTags: ["image", "none"] })).toEqual(["draw"]);
  expect(await actions({ filterByTags: ["tool"], filterByKinds: [5003] })).toEqual(["shout"]);
  expect(await actions({ filterByPools: [nip19.npubEncode(getPublicKey(two))] })).toEqual(["find"]);
  expect(await actions({ filterByNodes: ["a"] })).toEqual(["sum"]);
  expect(await nodes({})).toEqual(["a", "b", "c"]);
  expect(await nodes({ filterByKindRanges: ["5100-5300"] })).toEqual(["b", "c"]);
  expect(await nodes({ filterByNodes: [`${getPublicKey(one)}.b`, `${getPublicKey(one)}.c`] })).toEqual(["b"]);
  expect(await nodes({ filterByPools: [getPublicKey(one)], filterByKinds: [5001, 5300] })).toEqual(["a"]);
});

test("a hung relay does not stop the answer, and with no relay at all the call says so", async () => {
  const { relays, pool } = await withRelays(2);
  relays[0].faults.hung = true;
  relays[1].add(announcement(one, "a", [action("sum", 5001)]));
  expect(names((await pool.discoverNodes({}, {})).nodes)).toEqual(["a"]);
  relays[0].faults = relays[1].faults = { refuseFilter: () => "blocked: no" };
  await expect(pool.discoverNodes({}, {})).rejects.toMatchObject({ code: "UNAVAILABLE" });
});

test("a search reads the newest announcements, and answers with what fits a message", async () => {
  const { relays, pool } = await withRelays(1, { limits: { announcementsPerSearch: 3, rpcMessageBytes: 400 } });
  relays[0].add(
    ...[0, 1, 2, 3].map((age) => announcement(generateSecretKey(), `n${age}`, [action("x", 5001)], age * 10)),
  );
  expect((await pool.discoverPools({}, {})).pools).toHaveLength(3);
  expect(names((await pool.discoverNodes({}, {})).nodes)).toEqual(["n0"]);
});

test("nearby lists only this pool's nodes, in the same form as the relays do", async () => {
  const rig = await startRig();
  const token = randomBytes(32);
  await rig.customer.publish(announcement(two, "far", [action("find", 5003)]));
  await rig.join([defineRunner({ name: "echo", run: async () => "" })], { NODE_TOKEN: token.toString("hex") });
  const pool = rig.connector();
  const filter = { filterByNodes: [getPublicKey(token)], filterByKinds: [5003] };
  await expect.poll(async () => (await pool.discoverNodes(filter, {})).nodes).toHaveLength(1);

  const { nodes } = await pool.discoverNearbyNodes({}, {});
  expect(nodes.map((text) => JSON.parse(text))).toMatchObject([
    { id: `${rig.pool.pubkey}.${getPublicKey(token)}`, pool: rig.pool.pubkey, name: "Test", kinds: [5003] },
  ]);
  expect(await pool.discoverNearbyActions(filter, {})).toEqual(await pool.discoverActions(filter, {}));
  expect(names((await pool.discoverNearbyActions({}, {})).actions)).toEqual(["echo"]);
  expect(await pool.discoverNearbyActions({ filterByKindRanges: ["5004-5999"] }, {})).toEqual({ actions: [] });
});

test("a bad filter gets an error that names the cause", async () => {
  const pool = (await startRig()).connector();
  for (const [filter, message] of [
    [{ filterByKindRanges: ["5999-5000"] }, '"5999-5000"'],
    [{ filterByKindRanges: ["five"] }, "5000-5999"],
    [{ filterByPools: ["npub1nope"] }, "filterByPools"],
    [{ filterByTags: Array(257).fill("a") }, "filterByTags may have 256"],
  ] as [object, string][]) {
    const failure = { code: "INVALID_ARGUMENT", message: expect.stringContaining(message) };
    await expect(pool.discoverActions(filter, {})).rejects.toMatchObject(failure);
  }
});
