import { finalizeEvent, generateSecretKey } from "nostr-tools";
import { expect, onTestFinished, test } from "vitest";
import { MINUTE, toSeconds } from "../../../src/base/clock.js";
import { LIMITS, type Limits } from "../../../src/base/limits.js";
import { silentLogger } from "../../../src/base/logger.js";
import { defineRunner } from "../../../src/index.js";
import { verifyEvent } from "../../../src/nostr/schnorr.js";
import { EventSubscriptions } from "../../../src/pool/connector/event-subscriptions.js";
import { RelaySet } from "../../../src/relay-client/relay-set.js";
import type { Store } from "../../../src/store/store.js";
import { FakeClock } from "../../support/fake-clock.js";
import { FaultyRelay } from "../../support/faulty-relay.js";
import { startRig } from "../../support/rig.js";

const NOTES = '{"kinds":[1]}';
const contents = (events: string[]) => events.map((text) => JSON.parse(text).content);
const failure = (code: string, message: string) => ({ code, message: expect.stringContaining(message) });

/** Subscriptions on two relays in memory, with a clock that the test moves. */
function inMemory(limits: Partial<Limits> = {}) {
  const clock = new FakeClock(Date.now());
  const [first, second] = [new FaultyRelay(), new FaultyRelay()];
  const closing = new AbortController();
  onTestFinished(() => closing.abort());
  const dial: FaultyRelay["dial"] = (url, listener) => (url === "ws://first" ? first : second).dial(url, listener);
  const subscriptions = new EventSubscriptions({
    openRelays: () =>
      new RelaySet(["ws://first", "ws://second"], { dial, clock, log: silentLogger, verify: verifyEvent }),
    limits: { ...LIMITS, ...limits },
    store: {} as Store,
    signal: closing.signal,
    verify: (event) => verifyEvent(event),
    clock,
    log: silentLogger,
  });
  const note = (content: string, age = 0) =>
    finalizeEvent({ kind: 1, tags: [], content, created_at: toSeconds(clock.now()) - age }, generateSecretKey());
  async function open(filter = {}, node = "node") {
    const [id] = await Promise.all([subscriptions.open(node, "group", [filter]), clock.advance(1100)]);
    return async (wait = 100) => {
      await clock.advance(wait);
      return contents(subscriptions.read(node, "group", id, 0));
    };
  }
  return { clock, first, second, note, open };
}

test("an event goes from one node to another, which alone can read and end its subscription", async () => {
  const rig = await startRig();
  const [reader, sender] = [rig.connector(), rig.connector()];
  const key = await reader.subscribeToEvents({ groupId: "g", filters: [NOTES, '{"kinds":[20001]}'] }, {});
  const events = [rig.customer.sign(1, [], "a\0😀"), rig.customer.sign(20_001, [], "b"), rig.customer.sign(7, [], "c")];
  for (const event of events) {
    const sent = await sender.sendSignedEvent({ groupId: "s", event: JSON.stringify(event) }, {});
    expect(sent).toEqual({ groupId: "s", success: true });
  }
  await expect(sender.getEvents(key, {})).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect(await sender.unsubscribeFromEvents(key, {})).toEqual({ success: false });

  const read: string[] = [];
  await expect
    .poll(async () => {
      const answer = await reader.getEvents({ ...key, limit: 1 }, {});
      expect(answer).toMatchObject({ ...key, count: answer.events.length });
      expect(answer.count).toBeLessThan(2);
      return read.push(...answer.events);
    })
    .toBe(2);
  expect(read.map((text) => JSON.parse(text))).toEqual(JSON.parse(JSON.stringify(events.slice(0, 2))));

  const other = await reader.subscribeToEvents({ groupId: "g", filters: [NOTES] }, {});
  const third = await reader.subscribeToEvents({ groupId: "g", filters: [NOTES] }, {});
  expect(await reader.unsubscribeFromEvents(key, {})).toEqual({ success: true });
  await expect(reader.getEvents(key, {})).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect(contents((await reader.getEvents(other, {})).events)).toEqual(["a\0😀"]);
  expect(await reader.unsubscribeFromEvents({ groupId: "g" }, {})).toEqual({ success: true });
  await expect(reader.getEvents(third, {})).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test("a job's subscriptions end with it", async () => {
  const rig = await startRig();
  const pool = rig.connector();
  const subscribe = (groupId: string) => pool.subscribeToEvents({ groupId, filters: [NOTES] }, {});
  await rig.join([
    defineRunner({ name: "echo", run: async (ctx) => JSON.stringify(await subscribe(ctx.getJob().id)) }),
  ]);
  const unrelated = await subscribe("1".repeat(64));
  const key = JSON.parse((await rig.customer.ask(rig.customer.request("echo"))).content);
  await expect.poll(() => pool.getEvents(key, {}).catch(({ code }) => code)).toBe("NOT_FOUND");
  expect(await pool.getEvents(unrelated, {})).toMatchObject({ count: 0 });
});

test("bad events and filters are named", async () => {
  const rig = await startRig({ limits: { eventsPerNodeMinute: 3 } });
  const event = rig.customer.sign(1, [], "a");
  for (const [text, code, message] of [
    ["[", "INVALID_ARGUMENT", "JSON"],
    [JSON.stringify({ ...event, sig: undefined }), "INVALID_ARGUMENT", "needs an id"],
    [JSON.stringify({ ...event, content: "b" }), "INVALID_ARGUMENT", "signature is wrong"],
    [" ".repeat(LIMITS.requestBytes + 1), "RESOURCE_EXHAUSTED", "limit"],
  ] as const) {
    await expect(rig.connector().sendSignedEvent({ event: text }, {})).rejects.toMatchObject(failure(code, message));
  }
  const pool = rig.connector();
  for (const [filters, message] of [
    [[], "1 to 8 filters"],
    [Array(9).fill("{}"), "not 9"],
    [["null"], "JSON"],
    [['{"kind":1}'], 'no field "kind"'],
    [['{"ids":7}'], "ids must be a list"],
    [['{"#p":[1]}'], "#p must be"],
    [['{"since":"today"}'], "since must be"],
    [[JSON.stringify({ search: "a".repeat(20_000) })], "limit is 16384"],
  ] as [string[], string][]) {
    await expect(pool.subscribeToEvents({ filters }, {})).rejects.toMatchObject(failure("INVALID_ARGUMENT", message));
  }
  // Seven calls, since the rate limiter's minute may end among them.
  const flood = Array.from({ length: 7 }, () => pool.sendSignedEvent({ event: JSON.stringify(event) }, {}));
  await expect(Promise.all(flood)).rejects.toMatchObject(failure("RESOURCE_EXHAUSTED", "3 events a minute"));
});

test("stored events come first, then new ones, each once and only if validly signed, across a dead relay and a restart", async () => {
  const { first, second, note, open } = inMemory();
  first.add(note("too old", 30), note("older", 20), note("old", 10));
  second.faults.hung = true;
  const read = await open({ kinds: [1], limit: 2 });
  expect(await read()).toEqual(["older", "old"]);

  second.faults = {};
  first.faults.forge = true;
  const fresh = note("fresh");
  for (const relay of [first, second]) relay.add(fresh);
  expect(await read()).toEqual(["fresh"]);

  second.restart();
  second.add(note("meanwhile"));
  expect(await read(20_000)).toEqual(["meanwhile"]);
});

test("a subscription that overflows returns its buffered events, and then fails", async () => {
  const { first, note, open } = inMemory({ unreadEventBytes: 800 });
  const read = await open();
  first.add(note("a"), note("b"));
  expect(await read()).toEqual(["a", "b"]);
  first.add(note("c"), note("d"), note("e"));
  expect(await read()).toEqual(["c", "d"]);
  await expect(read()).rejects.toMatchObject(failure("RESOURCE_EXHAUSTED", "800 bytes"));
});

test("subscriptions are bounded, and those left unread make room", async () => {
  const { first, open } = inMemory({ subscriptionsPerNode: 1, subscriptions: 2 });
  expect(first.dials).toBe(0);
  const [kept, forgotten] = [await open({}, "a"), await open({}, "b")];
  await expect(open({}, "a")).rejects.toMatchObject(failure("RESOURCE_EXHAUSTED", "A node may have 1"));
  await expect(open({}, "c")).rejects.toMatchObject(failure("RESOURCE_EXHAUSTED", "limit of 2"));
  await kept(3 * MINUTE);
  await kept(3 * MINUTE);
  await expect(forgotten()).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect(first.subscriptions).toBe(1);
  await open({}, "c");
});
