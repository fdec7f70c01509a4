import { expect, test } from "vitest";
import { ids, KIND, rig } from "./rig.js";

test("delivers the backlog from `since` on, then live events whatever their date", async () => {
  const { relay, clock, now, event, follow } = rig();
  relay.faults.noEoseForLimitZero = true;
  const wanted = [event({ created_at: now - 60 }), event({ created_at: now + 800 })];
  relay.add(...wanted, event({ created_at: now - 61 }), event({ kind: 1 }));
  const got = follow({ since: () => now - 60 });
  await clock.advance(0);
  const late = event({ created_at: now - 9999 });
  relay.add(late);
  await clock.advance(0);
  expect(ids(got.backlog)).toEqual(ids(wanted));
  expect(got.live).toEqual([late]);
  expect(got.caughtUp).toEqual([clock.now()]);
  expect(relay.subscriptions).toBe(1);
});

test("delivers no stored event older than `since`, even the relay's newest", async () => {
  const { relay, clock, now, event, follow } = rig();
  relay.add(event({ created_at: now - 9999 }));
  const got = follow();
  await clock.advance(0);
  expect([got.backlog, got.live, got.caughtUp.length]).toEqual([[], [], 1]);
});

test("says every 30 s that it has caught up, and never while the relay hangs", async () => {
  const { relay, clock, follow } = rig();
  const start = clock.now();
  const got = follow();
  await clock.advance(60_000);
  relay.faults.hung = true;
  await clock.advance(300_000);
  expect(got.caughtUp).toEqual([start, start + 30_000, start + 60_000]);
});

test.each(["restart", "goHalfOpen", "closeSubscriptions"] as const)("misses nothing after %s", async (fault) => {
  const { relay, clock, now, event, follow } = rig();
  let since = now;
  relay.add(event({ created_at: now + 800 }));
  const got = follow({ since: () => since });
  await clock.advance(0);
  relay[fault]();
  since = now - 10;
  const missed = event({ created_at: since });
  relay.add(missed);
  await clock.advance(41_000);
  const later = event();
  relay.add(later);
  await clock.advance(0);
  expect(got.backlog).toContainEqual(missed);
  expect(got.live).toEqual([later]);
  expect([relay.connections, relay.subscriptions]).toEqual([1, 1]);
});

test.each([undefined, "restarting the subscription service"])(
  "finds out a forgotten subscription (notice: %s)",
  async (notice) => {
    const { relay, clock, event, follow } = rig();
    const got = follow();
    await clock.advance(15_000);
    relay.add(event());
    await clock.advance(0);
    const forgottenAt = clock.now();
    relay.forgetSubscriptions(notice);
    const missed = event();
    relay.add(missed);
    await clock.advance(44_000);
    expect(Math.max(...got.caughtUp)).toBe(forgottenAt);
    await clock.advance(1000);
    expect(got.backlog).toContainEqual(missed);
    expect([relay.dials, relay.subscriptions]).toEqual([1, 1]);
  },
);

test("leaves a busy subscription alone, and reads little again for a quiet one", async () => {
  const { relay, clock, event, follow } = rig();
  const got = follow();
  for (let step = 0; step < 30; step++) {
    await clock.advance(10_000);
    relay.add(event());
  }
  await clock.advance(0);
  expect([got.live.length, got.backlog.length]).toEqual([30, 0]);
  await clock.advance(30_000);
  expect(ids(got.backlog)).toEqual(ids(got.live.slice(-7)));
});

test("reads back a follower's own overlap for a forgotten subscription, and does so less often", async () => {
  const { relay, clock, now, event, follow } = rig();
  const got = follow({ since: () => 0, overlap: 100_000_000 });
  await clock.advance(0);
  relay.forgetSubscriptions();
  const missed = event({ created_at: now - 100_000 });
  relay.add(missed, event({ created_at: now - 100_001 }));
  await clock.advance(90_000);
  expect(got.backlog).toEqual([]);
  await clock.advance(30_000);
  expect(got.backlog).toEqual([missed]);
});

test("tries again a subscription that is refused by an unknown NOTICE alone", async () => {
  const { relay, clock, event, follow, lines } = rig();
  relay.faults.noticeFilter = ({ kinds }) => kinds && "not today";
  relay.add(event());
  const got = follow();
  await clock.advance(60_000);
  expect([got.caughtUp, lines]).toEqual([[], [expect.stringContaining("no answer")]]);
  relay.faults = {};
  await clock.advance(15_000);
  expect([got.backlog.length, got.caughtUp.length]).toEqual([1, 1]);
});

test("backs off while refused, says so once, and claims no progress", async () => {
  const { relay, clock, lines, follow } = rig();
  relay.faults.refuseFilter = ({ kinds }) => kinds && "restricted: not for you";
  const got = follow();
  await clock.advance(100_000);
  expect(got.caughtUp).toEqual([]);
  expect(relay.received.length).toBeLessThan(40);
  expect(lines).toEqual([expect.stringContaining(": restricted: not for you")]);
  relay.faults = {};
  await clock.advance(5000);
  expect(got.caughtUp).toHaveLength(1);
});

test("waits for room under a cap that the relay tells only by NOTICE", async () => {
  const { relay, clock, event, follow } = rig();
  relay.faults.subscriptionCap = 3;
  relay.add(event());
  const all = [follow(), follow(), follow(), follow()];
  await clock.advance(120_000);
  const served = all.filter(({ caughtUp }) => caughtUp.length > 0);
  expect(served.length).toBeGreaterThan(1);
  for (const { cancel } of served) cancel();
  await clock.advance(30_000);
  for (const { backlog, caughtUp } of all) expect([backlog.length > 0, caughtUp.length > 0]).toEqual([true, true]);
});

test("goes on from the same page after a rate limit", async () => {
  const { relay, clock, now, events, follow } = rig();
  let requests = 0;
  relay.faults = { backlogCap: 10, refuseFilter: () => (++requests % 4 ? undefined : "rate-limited: slow down") };
  const stored = events(100, (index) => ({ created_at: now - index }));
  relay.add(...stored);
  const got = follow();
  await clock.advance(10_000);
  expect(ids(got.backlog)).toEqual(ids(stored));
});

test("authenticates for reading", async () => {
  const { relay, clock, event, follow, lines } = rig();
  relay.faults.auth = "required";
  relay.add(event());
  const got = follow();
  await clock.advance(0);
  expect([got.backlog.length, lines]).toEqual([1, []]);
});

test("skips garbage and what was not asked for, and lets no forged copy hide an event", async () => {
  const { relay, clock, now, event, events, follow } = rig();
  relay.faults = { garbage: true, forge: true, backlogCap: 4, inject: [event({ kind: 1 })] };
  const stored = events(20, (index) => ({ created_at: now - index }));
  relay.add(...stored);
  const got = follow();
  await clock.advance(0);
  const live = event();
  relay.add(live);
  await clock.advance(0);
  expect(ids(got.backlog.filter(({ content }) => content !== "forged"))).toEqual(ids(stored));
  expect(got.live).toEqual([{ ...live, content: "forged" }, live]);
  expect(got.backlog.every(({ kind }) => kind === KIND)).toBe(true);
});

test.each(["backlog", "live"] as const)("reads OKs while the follower is busy with a %s event", async (phase) => {
  const { link, relay, clock, now, event, events, follow, lines, within } = rig();
  relay.faults.backlogCap = 4;
  let resume = () => {};
  const busy = [new Promise<void>((resolve) => (resume = resolve))];
  const got = follow({ event: () => busy.pop() });
  if (phase === "live") await clock.advance(0);
  const sent = events(20, (index) => ({ created_at: now - index }));
  relay.add(...sent);
  await clock.advance(0);
  const progress = got.caughtUp.length;
  expect(await within(0, link.publish(event({ kind: 1 })))).toEqual({ status: "accepted" });
  await clock.advance(600_000);
  expect(got[phase]).toHaveLength(1);
  expect(got.caughtUp).toHaveLength(progress);
  resume();
  await clock.advance(0);
  expect(ids(got[phase])).toEqual(ids(sent));
  expect([relay.dials, lines]).toEqual([1, []]);
});

test("stops reading once 32 MiB wait for a follower, and loses nothing", async () => {
  const { link, relay, clock, event, events, follow, within } = rig();
  let resume = () => {};
  const busy = [new Promise<void>((resolve) => (resume = resolve))];
  const got = follow({ event: () => busy.pop() });
  await clock.advance(0);
  const sent = events(36, () => ({ content: "x".repeat(2 ** 20) }));
  relay.add(...sent);
  const receipt = link.publish(event({ kind: 1 }));
  expect(await within(0, receipt)).toBe("unsettled");
  resume();
  expect(await within(0, receipt)).toEqual({ status: "accepted" });
  expect(got.live.map(({ id }) => id)).toEqual(ids(sent));
});

test("a busy follower that is cancelled frees the link", async () => {
  const { link, relay, clock, event, follow, within } = rig();
  relay.add(event());
  const got = follow({ event: () => new Promise(() => {}) });
  await clock.advance(0);
  got.cancel();
  expect(await within(0, link.publish(event()))).toEqual({ status: "accepted" });
  expect([got.live, relay.subscriptions]).toEqual([[], 0]);
});

test.each([
  ["rejects", () => Promise.reject(new Error("disk full"))],
  [
    "throws",
    () => {
      throw new Error("disk full");
    },
  ],
])("delivers again to a follower that %s, and claims no progress meanwhile", async (_, fail) => {
  const { relay, clock, event, follow, lines } = rig();
  relay.add(event());
  let broken = true;
  const got = follow({ event: () => (broken ? fail() : undefined) });
  await clock.advance(60_000);
  expect([got.caughtUp, lines]).toEqual([[], [expect.stringContaining("disk full")]]);
  const before = got.backlog.length;
  broken = false;
  await clock.advance(5000);
  expect([got.backlog.length - before, got.caughtUp.length]).toEqual([1, 1]);
});
