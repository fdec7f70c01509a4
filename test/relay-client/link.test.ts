import { getEventListeners } from "node:events";
import fc from "fast-check";
import { expect, test } from "vitest";
import type { Faults } from "../support/faulty-relay.js";
import { ids, rig } from "./rig.js";

test("backs off from a relay that is down, and says once that it is and once that it is back", async () => {
  const { relay, clock, lines, follow } = rig();
  relay.faults.handshake = "reset";
  const { caughtUp } = follow();
  await clock.advance(100_000);
  expect(relay.dials).toBeGreaterThan(19);
  expect(relay.dials).toBeLessThan(33);
  relay.faults = {};
  await clock.advance(5000);
  expect(lines).toEqual([expect.stringContaining("is down: socket hang up"), `Relay ${relay.url} is back.`]);
  expect(caughtUp).toHaveLength(1);
});

test("stops dialling once it has nothing to do", async () => {
  const { relay, clock, follow } = rig();
  relay.faults.handshake = "reset";
  const { cancel } = follow();
  await clock.advance(0);
  cancel();
  await clock.advance(5000);
  expect([relay.dials, clock.pending]).toEqual([1, 0]);
});

test("logs nothing when an idle connection is lost", async () => {
  const { link, relay, clock, event, lines } = rig();
  await link.publish(event());
  relay.restart();
  await clock.advance(60_000);
  expect([link.connected, relay.dials, lines, clock.pending]).toEqual([false, 1, [], 0]);
});

const FAULTS: Faults[] = [
  {},
  { handshake: "reset" },
  { handshake: "hang" },
  { hung: true },
  { noOk: true },
  { auth: "required" },
  { auth: "no-challenge" },
  { garbage: true, backlogCap: 50 },
  { subscriptionCap: 1 },
  { refuseEvent: () => "rate-limited: slow down", refuseFilter: () => "rate-limited: slow down" },
];

test("a soak of faults loses no event, settles every call, and leaves nothing behind", async () => {
  const step = fc.record({
    faults: fc.constantFrom(...FAULTS),
    blow: fc.constantFrom(
      undefined,
      "restart" as const,
      "goHalfOpen" as const,
      "closeSubscriptions" as const,
      "forgetSubscriptions" as const,
    ),
    time: fc.constantFrom(0, 300, 5000, 12_000, 45_000),
  });
  const property = fc.asyncProperty(
    fc.array(step, { minLength: 25, maxLength: 40 }),
    fc.boolean(),
    async (steps, heal) => {
      const { link, relay, clock, event, follow } = rig();
      const { signal } = new AbortController();
      const got = follow();
      const calls: Promise<unknown>[] = [];
      const accepted: string[] = [];
      for (const { faults, blow, time } of steps) {
        relay.faults = faults;
        if (blow) relay[blow]();
        relay.add(event());
        const sent = event();
        calls.push(link.publish(sent).then(({ status }) => status === "accepted" && accepted.push(sent.id)));
        calls.push(link.query({ limit: 3 }, signal).catch(() => {}));
        const passing = follow();
        await clock.advance(time);
        passing.cancel();
      }
      if (heal) {
        relay.faults = {};
        await clock.advance(120_000);
        await Promise.all(calls);
        expect([...new Set(ids([...got.backlog, ...got.live]))]).toEqual(ids(relay.stored()));
        // The one timer is the next probe's.
        expect([relay.connections, clock.pending]).toEqual([1, 1]);
      }
      link.close();
      await Promise.all(calls);
      await clock.advance(0);
      expect(ids(relay.stored())).toEqual(expect.arrayContaining(accepted));
      expect([relay.connections, clock.pending, getEventListeners(signal, "abort").length]).toEqual([0, 0, 0]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test("calls that succeed or time out leave no subscription open", async () => {
  const { link, relay, clock, event, follow } = rig();
  const { live } = follow();
  await clock.advance(0);
  relay.faults.noOk = true;
  for (let round = 0; round < 100; round++) {
    const calls = Promise.all([link.publish(event()), link.query({ limit: 1 })]);
    await clock.advance(5000);
    await calls;
  }
  expect([relay.dials, relay.subscriptions, clock.pending]).toEqual([1, 1, 1]);
  expect(live).toHaveLength(100);
});
