import fc from "fast-check";
import { expect, test } from "vitest";
import { ids, KIND, rig } from "./rig.js";

const gap = expect.stringContaining("may hold more events");

test("gets every event once, whatever the cap, if no second holds more than a page", async () => {
  const seconds = fc.array(fc.record({ step: fc.integer({ min: 1, max: 3 }), count: fc.nat(12) }), { maxLength: 20 });
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 12 }), seconds, async (cap, seconds) => {
    const { link, relay, now, events } = rig();
    relay.faults.backlogCap = cap;
    let created_at = now + 10;
    const stored = seconds.flatMap(({ step, count }) => {
      created_at -= step;
      return events(Math.min(count, cap), () => ({ created_at }));
    });
    relay.add(...stored);
    expect(ids(await link.query({ kinds: [KIND] }))).toEqual(ids(stored));
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

test("is not derailed by forged dates, past or future", async () => {
  const { relay, clock, now, event, events, follow } = rig();
  const forged = [now - 3599, now - 700, Number.MAX_SAFE_INTEGER].map((created_at) => event({ created_at }));
  relay.faults = { backlogCap: 500, inject: forged };
  const stored = events(2000, (index) => ({ created_at: now - (index >> 1) }));
  relay.add(...stored);
  const got = follow();
  await clock.advance(0);
  expect(ids(got.backlog)).toEqual(ids([...forged, ...stored]));
});

test("asks for more than a page of each crowded second", async () => {
  const { link, relay, now, events, lines } = rig();
  const stored = [...events(1201), ...events(601, () => ({ created_at: now - 1 }))];
  relay.add(...stored);
  expect(ids(await link.query({ limit: 9999 }))).toEqual(ids(stored));
  expect(lines).toEqual([]);
});

test("splits a crowded second by kind", async () => {
  const { link, relay, events, lines } = rig();
  relay.faults.backlogCap = 10;
  const stored = events(24, (index) => ({ kind: KIND + (index % 3) }));
  relay.add(...stored);
  expect(ids(await link.query({ kinds: [KIND, KIND + 1, KIND + 2] }))).toEqual(ids(stored));
  expect(lines).toEqual([]);
});

test.each([
  [7, 3],
  [500, 0],
])("reports a second that overflows a cap of %i, and goes on to the %i before", async (cap, count) => {
  const { link, relay, now, events, lines } = rig();
  relay.faults.backlogCap = cap;
  const older = events(count, () => ({ created_at: now - 1 }));
  relay.add(...events(cap + 1), ...older);
  const found = await link.query({ kinds: [KIND] });
  expect(ids(found.slice(cap))).toEqual(ids(older));
  expect(lines).toEqual([gap]);
});

test("reports many overflowing seconds in one line", async () => {
  const { link, relay, now, events, lines } = rig();
  relay.faults.backlogCap = 10;
  relay.add(...events(100, (index) => ({ created_at: now - (index % 5) })));
  expect(await link.query({})).toHaveLength(50);
  expect(lines).toEqual([gap]);
});

test("pages past its own bound on the bytes of a page", async () => {
  const { link, relay, now, events } = rig();
  const stored = events(19, (index) => ({ created_at: now - index, content: "x".repeat(1_000_000) }));
  relay.add(...stored);
  expect(ids(await link.query({}))).toEqual(ids(stored));
});
