import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { rig } from "./rig.js";

test("returns the newest, up to the limit or 1,000", async () => {
  const { link, relay, now, events } = rig();
  relay.faults.backlogCap = 100;
  const stored = events(1100, (index) => ({ created_at: now - index }));
  relay.add(...stored);
  expect(await link.query({ limit: 0 })).toEqual([]);
  expect(await link.query({ limit: 150, until: now - 5 })).toEqual(stored.slice(5, 155));
  expect(await link.query({})).toEqual(stored.slice(0, 1000));
});

test.each([
  [32, 0],
  [1, 1000],
])("queues under a cap of %i subscriptions", async (cap, time) => {
  const { link, relay, events, within } = rig();
  relay.faults.subscriptionCap = cap;
  const stored = events(100);
  relay.add(...stored);
  const answers = Promise.all(stored.map(({ id }) => link.query({ ids: [id] })));
  expect(await within(time, answers)).toEqual(stored.map((event) => [event]));
  expect(relay.subscriptions).toBe(0);
});

test.each([
  [{ handshake: "429" }, "429"],
  [{ hung: true }, "no answer within 10 s"],
  [{ subscriptionCap: 0 }, "too many concurrent REQs"],
  [{ auth: "rejected" }, "not a member"],
  [{ refuseFilter: () => "blocked: no scraping" }, "Could not read from ws://relay.invalid: blocked: no scraping."],
] as const)("rejects with the cause under %j", async (faults, words) => {
  const { link, relay, within } = rig();
  relay.faults = faults;
  await expect(within(10_000, link.query({}))).rejects.toThrow(words);
});

test("ends on abort, whether running or queued, and leaves nothing on the signal", async () => {
  const { link, relay, clock } = rig();
  const controller = new AbortController();
  await link.query({}, controller.signal);
  const queries = Promise.allSettled(Array.from({ length: 6 }, () => link.query({}, controller.signal)));
  controller.abort("enough");
  expect(await queries).toEqual(Array(6).fill({ status: "rejected", reason: "enough" }));
  await clock.advance(0);
  expect([relay.subscriptions, getEventListeners(controller.signal, "abort")]).toEqual([0, []]);
});

test("rejects when the link is closed, before or after", async () => {
  const { link } = rig();
  const queries = Array.from({ length: 6 }, () => link.query({}));
  link.close();
  await Promise.all([...queries, link.query({})].map((query) => expect(query).rejects.toThrow("the link is closed")));
});
