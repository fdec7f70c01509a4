import { describe, expect, onTestFinished, test, vi } from "vitest";
import { MINUTE, SECOND, sleep } from "../../src/base/clock.js";
import { refundClaimEvent } from "../../src/nip90/refund.js";
import { RelayLink } from "../../src/relay-client/relay-link.js";
import { PRICE, sellingScene } from "../payments/scene.js";
import { POOL } from "../simulation/world/keys.js";
import { RAN_ONCE, scene } from "./scene.js";

describe.for([true, false])("an answer that only one relay has (the backup has the job: %s)", (stored) => {
  /** Restores the backup, and leaves the pool stopped. */
  async function restored({ snapshot = false, toBoth = true } = {}) {
    const staged = await scene({ relays: 2 });
    const { world, clock, customer, outcome } = staged;
    const [strict, holder] = world.relays;
    strict.faults.refuseEvent = ({ kind }) => (kind === 6003 ? "blocked: no results" : undefined);
    let backup = await world.disk.backUp();
    const order = customer.send(customer.draft({ duration: 2 * SECOND }), toBoth ? world.relays : [holder]);
    await clock.advance(SECOND);
    if (stored) backup = await world.disk.backUp();
    await outcome(order);
    // The strict relay gets no `success` either, so only another job's feedback shows there that time has moved on.
    if (snapshot) await outcome(customer.ask({ duration: SECOND }));
    const { copies } = world.disk;
    await world.restore(backup);
    if (snapshot) world.disk.copies = copies;
    return { ...staged, order, strict, holder };
  }

  test.for([4, 15, 35])("is found if that relay takes %i s to answer", async (seconds) => {
    const { clock, pool, outcome, order, holder } = await restored();
    const { query } = RelayLink.prototype;
    const delay = vi.spyOn(RelayLink.prototype, "query").mockImplementation(async function (this: RelayLink, ...rest) {
      const events = await query.apply(this, rest);
      if (this.url === holder.url) await sleep(clock, seconds * SECOND);
      return events;
    });
    onTestFinished(() => delay.mockRestore());
    pool.start();
    await clock.advance(MINUTE);
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  test.for([
    ["hang", 5],
    ["reset", 15],
    ["reset", 100],
    ["429", 100],
  ] as const)("is found if that relay's handshake fails with %s for %i s", async ([handshake, seconds]) => {
    const { clock, pool, outcome, order, holder } = await restored();
    holder.faults.handshake = handshake;
    pool.start();
    await clock.advance(seconds * SECOND);
    holder.faults = {};
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  test("is found if no relay can be reached for minutes, and that one comes back last", async () => {
    const { clock, pool, outcome, order, strict, holder } = await restored();
    for (const { faults } of [strict, holder]) faults.handshake = "reset";
    pool.start();
    for (const [relay, wait] of [
      [strict, 5 * MINUTE],
      [holder, MINUTE],
    ] as const) {
      await clock.advance(wait);
      relay.faults.handshake = undefined;
    }
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  test("is found if the pool is killed while it waits for that relay", async () => {
    const { clock, pool, outcome, order, holder } = await restored();
    holder.faults.handshake = "reset";
    for (const _ of [1, 2]) {
      pool.kill();
      pool.start();
      await clock.advance(MINUTE);
    }
    holder.faults = {};
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  test("is found if the pool is killed while that relay is connected and silent", async () => {
    const { clock, pool, outcome, order, holder } = await restored();
    holder.faults.hung = true;
    pool.start();
    await clock.advance(26 * SECOND);
    pool.kill();
    holder.faults = { handshake: "reset" };
    pool.start();
    await clock.advance(MINUTE);
    holder.faults = {};
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  test("is found if its customer cancels while that relay is down, and new jobs run meanwhile", async () => {
    const { world, clock, customer, pool, outcome, order, strict, holder } = await restored();
    holder.faults.handshake = "reset";
    strict.faults = {};
    pool.start();
    await clock.advance(10 * SECOND);
    customer.cancel(order, [strict]);
    const next = customer.send(customer.draft({}), [strict]);
    expect(await world.until(() => next.outcomes.length > 0)).toBeLessThan(SECOND);
    await clock.advance(MINUTE);
    holder.faults = {};
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  describe.for([0, 15])("after a snapshot of the whole disk is rolled back, and %i more minutes", (minutes) => {
    test.for([false, true])("is found if that relay is down (the other is at first too: %s)", async (both) => {
      const { clock, pool, outcome, order, strict, holder } = await restored({ snapshot: true });
      await clock.advance(minutes * MINUTE);
      for (const { faults } of both ? [strict, holder] : [holder]) faults.handshake = "reset";
      pool.start();
      for (const { faults } of [strict, holder]) {
        await clock.advance(40 * SECOND);
        faults.handshake = undefined;
      }
      expect(await outcome(order)).toEqual(RAN_ONCE);
    });
  });

  test("is found if the request is published again while that relay is down", async () => {
    const { clock, pool, outcome, order, strict, holder } = await restored({ toBoth: false });
    holder.faults.handshake = "reset";
    pool.start();
    await clock.advance(10 * SECOND);
    strict.add(order.event);
    await clock.advance(10 * SECOND);
    holder.faults = {};
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  test.for([12, 100])("is found if that relay goes down for %i s when it is asked", async (seconds) => {
    const { world, clock, pool, outcome, order, holder } = await restored();
    holder.faults.refuseFilter = (filter) => {
      if (!filter["#e"]?.includes(order.id)) return undefined;
      holder.faults = { handshake: "reset" };
      holder.restart();
      return "error: shutting down";
    };
    pool.start();
    await world.until(() => holder.faults.handshake !== undefined);
    await clock.advance(seconds * SECOND);
    holder.faults = {};
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });
});

test.for([
  ["never connects", { handshake: "hang" }],
  ["refuses every query", { refuseFilter: () => "restricted: no reading" }],
] as const)("a relay that %s delays the jobs of a starting pool by seconds at most", async ([, faults]) => {
  const { world, clock, customer, pool } = await scene({ relays: 2 });
  const [alive, dead] = world.relays;
  customer.ask({ duration: MINUTE });
  await clock.advance(SECOND);
  pool.kill();
  dead.faults = faults;
  const order = customer.send(customer.draft({}), [alive]);
  await clock.advance(SECOND);
  pool.start();
  expect(await world.until(() => order.outcomes.length > 0)).toBeLessThan(10 * SECOND);
});

describe("after a restore, a relay that is down", () => {
  /** Restores a backup, and then sends a request that nobody has answered. The pool is left stopped. */
  async function restored(shape) {
    const staged = await scene(shape);
    const { world, clock, customer, relay } = staged;
    await world.restore(await world.disk.backUp());
    const missed = customer.send(customer.draft({}), [relay]);
    await clock.advance(SECOND);
    return { ...staged, missed };
  }

  test("delays no new request, however many old ones wait for it, and is named in the log", async () => {
    const { world, clock, customer, pool, relay, missed } = await restored({ relays: 2 });
    const [, gone] = world.relays;
    for (let count = 0; count < 300; count++) customer.send(customer.draft({ service: "unknown" }), [relay]);
    gone.faults.handshake = "hang";
    pool.start();
    await clock.advance(10 * SECOND);
    const order = customer.send(customer.draft({}), [relay]);
    expect(await world.until(() => order.outcomes.length > 0)).toBeLessThan(SECOND);
    expect(await world.until(() => missed.outcomes.length > 0)).toBeLessThan(2 * MINUTE);
    expect(world.poolLines.filter((line) => line.includes("backup") && line.includes(gone.url))).toHaveLength(1);
  });

  test("is waited for only briefly if it was dead before the backup too", async () => {
    const { world, pool, missed } = await restored({ deadRelay: true });
    pool.start();
    expect(await world.until(() => missed.outcomes.length > 0)).toBeLessThan(25 * SECOND);
  });

  test("is not waited for again at the next start", async () => {
    const { world, clock, customer, pool, relay } = await restored({ relays: 2 });
    world.relays[1].faults.handshake = "hang";
    pool.start();
    await clock.advance(3 * MINUTE);
    pool.kill();
    const order = customer.send(customer.draft({}), [relay]);
    pool.start();
    expect(await world.until(() => order.outcomes.length > 0)).toBeLessThan(10 * SECOND);
  });
});

test("after a long outage, open jobs wait for a relay that is down, and then each runs once", async () => {
  const { world, clock, customer, pool, relay, running, outcome } = await scene({ relays: 2, nodes: 1 });
  const { order } = await running({ service: "serial", duration: MINUTE });
  const queued = customer.ask({ service: "serial" });
  await clock.advance(SECOND);
  pool.kill();
  await clock.advance(11 * MINUTE);
  world.relays[1].faults.handshake = "reset";
  pool.start();
  await clock.advance(15 * SECOND);
  const next = customer.send(customer.draft({}), [relay]);
  expect(await world.until(() => next.outcomes.length > 0)).toBeLessThan(SECOND);
  expect([await outcome(order), await outcome(queued)]).toEqual([RAN_ONCE, RAN_ONCE]);
});

describe("an ordinary restart is not taken for a rollback, and waits for no relay, after", () => {
  const cases = {
    async "a paid job was cancelled during its run"({ customer }) {
      customer.ask({ price: PRICE, paysAfter: 0, duration: MINUTE, cancelsOnRunning: true });
    },
    async "the pool has claimed a refund from another provider"({ relay, clock }) {
      const claim = { job: "a".repeat(64), provider: "b".repeat(64), content: "x", encrypted: true };
      relay.add(POOL.sign(refundClaimEvent(claim, clock.now())));
    },
    async "an undelivered job was retried"({ world, clock, customer, pool, relay }) {
      relay.faults.refuseEvent = ({ kind }) => (kind === 6003 ? "blocked: no results" : undefined);
      const order = customer.send(customer.draft({ duration: MINUTE }), [relay]);
      await world.until(() => order.outcomes.length > 0);
      relay.faults = {};
      await Promise.all([pool.admin.retry(order.id), clock.advance(3 * SECOND)]);
    },
  };

  test.for(Object.entries(cases))("%s", async ([, prepare]) => {
    const staged = await sellingScene({ relays: 3 });
    const { world, clock, customer, pool, relay } = staged;
    await prepare(staged);
    await clock.advance(30 * SECOND);
    pool.kill();
    world.relays[2].faults.handshake = "reset";
    const missed = customer.send(customer.draft({}), [relay]);
    await clock.advance(SECOND);
    pool.start();
    expect(await world.until(() => missed.outcomes.length > 0)).toBeLessThan(10 * SECOND);
  });
});
