import { describe, expect, test } from "vitest";
import { MINUTE, SECOND } from "../../src/base/clock.js";
import { RAN_ONCE } from "../faults/scene.js";
import { PRICE, sellingScene } from "../payments/scene.js";
import { signMessage, wrapped } from "../simulation/world/contextvm.js";
import { SECRET } from "../simulation/world/customer.js";
import { CUSTOMER, POOL, STRANGER } from "../simulation/world/keys.js";

/** Returns the JSON-RPC messages that the pool has sent a relay in clear. */
const messagesOn = (relay) =>
  relay.received.flatMap((one) => {
    const event = Array.isArray(one) ? one[1] : one;
    return event?.kind === 25910 && event.pubkey === POOL.pubkey ? [JSON.parse(event.content)] : [];
  });

describe.for([{ scheme: undefined }, { scheme: "nip44" }])("a call with the encryption $scheme", ({ scheme }) => {
  const paid = { call: true, scheme, price: PRICE, paysAfter: 0 };

  test("is one job and one payment, however often and by whichever relay it comes", async () => {
    const { customer, outcome, ledgerOf, pool, world } = await sellingScene({ tools: true, relays: 2 });
    const order = customer.send(customer.ask(paid));
    expect(await outcome(order)).toEqual(RAN_ONCE);
    pool.kill();
    pool.start();
    await world.clock.advance(MINUTE);
    expect(await outcome(customer.send(order))).toEqual(RAN_ONCE);
    expect(await ledgerOf(order)).toEqual(["earned 5000"]);
    expect([...world.disk.texts, ...world.poolLines].join()).not.toContain(SECRET);
  });

  test("has one outcome if one relay refuses its result, and the pool has missed the call on the other", async () => {
    const { customer, outcome, relay, world } = await sellingScene({ tools: true, relays: 2 });
    relay.faults.sizeLimit = { bytes: 16_000, manner: "strfry" };
    const order = customer.send(customer.draft({ ...paid, padding: 20_000 }), [relay]);
    for (const read of world.relays) order.sentTo.add(read);
    expect((await outcome(order)).error).toContain("every relay refused its result");
  });

  test("is refunded if it fails", async () => {
    const { customer, outcome, ledgerOf } = await sellingScene({ tools: true });
    const order = customer.ask({ ...paid, fails: true, claims: "invoice" });
    expect((await outcome(order)).error).toContain(`The job's id is ${order.id}`);
    expect(await ledgerOf(order)).toEqual(["refunded 5000"]);
  });

  test("can be cancelled after the pool has restarted", async () => {
    const { customer, outcome, running, pool, clock } = await sellingScene({ tools: true });
    const { order } = await running({ call: true, scheme, duration: 100 * SECOND });
    pool.kill();
    pool.start();
    await clock.advance(10 * SECOND);
    customer.cancel(order);
    expect((await outcome(order)).error).toContain("cancelled by its customer");
  });

  test.for([
    { spec: {}, ledger: "earned 5000" },
    { spec: { fails: true }, ledger: expect.stringMatching(/^owed 5000/) },
  ])("keeps its payment when an older backup is restored: $spec", async ({ spec, ledger }) => {
    const { customer, outcome, ledgerOf, pool, world } = await sellingScene({ tools: true });
    const backup = await world.disk.backUp();
    const order = customer.ask({ ...paid, ...spec });
    await outcome(order);
    await world.restore(backup);
    pool.start();
    await outcome(order);
    expect(await ledgerOf(order)).toEqual([ledger]);
    expect(world.runsOf(order)).toHaveLength(1);
  });
});

test("malformed JSON-RPC gets the standard errors, and a response gets none", async () => {
  const { relay, clock } = await sellingScene({ tools: true });
  const draft = signMessage({}, clock.now());
  for (const content of ["{", "[]", '{"id":7,"method":"ping"}', '{"jsonrpc":"2.0","id":8,"result":{}}'])
    relay.add(STRANGER.sign({ kind: draft.kind, tags: draft.tags, created_at: draft.created_at, content }));
  await clock.advance(SECOND);
  expect(messagesOn(relay).map(({ id, error }) => [id, error.code])).toEqual([
    [null, -32700],
    [null, -32600],
    [7, -32600],
  ]);
});

test("a wrapped event that its author has not signed is ignored, and does not hide the real one", async () => {
  const { relay, clock, customer, world, outcome } = await sellingScene({ tools: true });
  const order = customer.draft({ call: true, scheme: "nip44" });
  relay.add(wrapped({ ...order.event, sig: signMessage({}, clock.now(), STRANGER).sig }));
  await clock.advance(10 * SECOND);
  expect(world.runs).toEqual([]);
  expect(await outcome(customer.send(order))).toEqual(RAN_ONCE);
});

test("only so many wraps are opened in a minute, and calls in clear go on", async () => {
  const { clock, customer, world } = await sellingScene({ tools: true }, { unwrapsPerMinute: 2 });
  const orders = ["nip44", "nip44", "nip44", "nip44", undefined].map((scheme) => customer.ask({ call: true, scheme }));
  await clock.advance(5 * SECOND);
  expect(world.runs).toHaveLength(3);
  expect(orders.at(-1)?.outcomes).toHaveLength(1);
});

test("a tool is withdrawn while its node is away, and a call of it waits for the node", async () => {
  const { relay, node, pool, clock, customer, outcome } = await sellingScene({ tools: true });
  const tools = () => JSON.parse(relay.stored({ kinds: [11317] })[0].content).tools;
  expect(tools()).toHaveLength(1);
  node.kill();
  await clock.advance(MINUTE);
  expect(tools()).toEqual([]);
  pool.kill();
  pool.start();
  await clock.advance(10 * SECOND);
  expect(tools()).toEqual([]);
  const order = customer.ask({ call: true });
  await clock.advance(SECOND);
  node.start();
  expect(await outcome(order)).toEqual(RAN_ONCE);
  expect(tools()).toHaveLength(1);
});

test("a client that has not offered to take chunks gets an error in their place", async () => {
  const { relay, clock, customer, outcome } = await sellingScene({ tools: true });
  const order = customer.draft({ call: true, padding: 100_000 });
  const event = signMessage(JSON.parse(order.event.content), clock.now(), CUSTOMER, []);
  customer.orders.delete(order.id);
  customer.orders.set(event.id, Object.assign(order, { event }));
  expect((await outcome(customer.send(order))).error).toContain("too large for one event");
  expect(messagesOn(relay).filter(({ params }) => params?.cvm)).toEqual([]);
});

test("no relay learns the id of a wrapped call, against which it could test guesses at the arguments", async () => {
  const { relay, pool, world, clock, customer, outcome, billed, ledgerOf } = await sellingScene({ tools: true });
  const backup = await world.disk.backUp();
  const open = await billed({ call: true, scheme: "nip44" });
  const failed = customer.ask({ call: true, scheme: "nip44", price: PRICE, paysAfter: 0, fails: true });
  await outcome(failed);
  relay.faults.sizeLimit = { bytes: 16_000, manner: "strfry" };
  const refused = customer.ask({ call: true, scheme: "nip44", padding: 20_000 });
  expect((await outcome(refused)).error).toContain("every relay refused its result");
  pool.kill();
  pool.start();
  await clock.advance(MINUTE);
  await world.restore(backup);
  pool.start();
  await clock.advance(2 * MINUTE);
  expect(await ledgerOf(failed)).toEqual([expect.stringMatching(/^owed 5000/)]);
  const naming = (message) => [open, failed, refused].some(({ id }) => JSON.stringify(message).includes(id));
  expect(relay.received.filter(naming)).toEqual([]);
});

test("a result is not delivered if the relay takes its first frame and refuses a chunk", async () => {
  const { relay, customer, outcome, ledgerOf } = await sellingScene({ tools: true });
  relay.faults.sizeLimit = { bytes: 16_000, manner: "strfry" };
  const order = customer.ask({ call: true, padding: 100_000, price: PRICE, paysAfter: 0 });
  expect((await outcome(order)).error).toContain("every relay refused its result");
  expect(messagesOn(relay).map(({ params }) => params?.cvm?.frameType)).toContain("start");
  expect(await ledgerOf(order)).toEqual([expect.stringMatching(/^owed 5000/)]);
});
