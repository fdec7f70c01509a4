import { describe, expect, test } from "vitest";
import { MINUTE, SECOND } from "../../src/base/clock.js";
import { RAN_AGAIN, RAN_ONCE, scene } from "./scene.js";

describe("a pool that dies", () => {
  test.each(["kill", "terminate"] as const)("(%s) costs running jobs no second run", async (end) => {
    const { clock, pool, running, outcome } = await scene();
    const [endsMeanwhile, outlasts] = [await running({ duration: SECOND }), await running({ duration: 110 * SECOND })];
    pool[end]();
    await clock.advance(MINUTE);
    pool.start();
    expect([await outcome(endsMeanwhile.order), await outcome(outlasts.order)]).toEqual([RAN_ONCE, RAN_ONCE]);
  });

  test.each(["before", "after"] as const)("%s any one of a job's commits answers it once", async (side) => {
    const { world, clock, customer, pool, outcome } = await scene({ latency: 0 });
    pool.restartDelay = () => SECOND;
    // The commits that store the request, the claim and the outcome.
    for (const delay of [0, 40, 190]) {
      const [order, process] = [customer.ask({ duration: 200 }), pool.process];
      if (delay > 0) await clock.advance(delay);
      world.disk.trap = side;
      expect(await outcome(order)).toEqual(RAN_ONCE);
      expect(process?.alive).toBe(false);
    }
  });

  test("answers the requests that were sent while it was down, less those cancelled or expired", async () => {
    const { world, clock, customer, pool, outcome } = await scene();
    pool.kill();
    const [early, cancelled, expired] = [customer.ask(), customer.ask(), customer.ask({ ttl: MINUTE })];
    customer.cancel(cancelled);
    await clock.advance(50 * MINUTE);
    const late = customer.ask({ scheme: "nip44" });
    pool.start();
    expect([await outcome(early), await outcome(late)]).toEqual([RAN_ONCE, RAN_ONCE]);
    expect(world.runs).toHaveLength(2);
    expect([...cancelled.answers, ...expired.answers]).toEqual([]);
  });

  test("does not run a finished job again when it reads the request again", async () => {
    const { clock, customer, pool, outcome } = await scene();
    const order = customer.ask();
    await clock.advance(SECOND);
    pool.kill();
    pool.start();
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  test("together with the node has the job run again", async () => {
    const { pool, running, outcome } = await scene();
    const { order, host } = await running({ duration: MINUTE });
    host.kill();
    pool.kill();
    pool.start();
    expect(await outcome(order)).toEqual(RAN_AGAIN);
  });

  test("leaves its nodes and their jobs to another process of the same pool", async () => {
    const { world, running, outcome } = await scene({ pools: 2 });
    for (const pool of world.pools) {
      const { order } = await running({ duration: MINUTE });
      pool.kill();
      expect(await outcome(order)).toEqual(RAN_ONCE);
      pool.start();
    }
  });
});

test("a pool that freezes does not take its nodes for dead when it wakes", async () => {
  const { clock, pool, running, outcome } = await scene();
  const { order } = await running({ duration: 100 * SECOND });
  pool.process?.freeze();
  await clock.advance(MINUTE);
  pool.process?.thaw();
  expect(await outcome(order)).toEqual(RAN_ONCE);
});

describe("a full disk", () => {
  test("is logged, holds everything back, and costs no job and no second run", async () => {
    const { world, clock, customer, running, outcome } = await scene();
    const [endsMeanwhile, outlasts] = [await running({ duration: SECOND }), await running({ duration: 110 * SECOND })];
    world.disk.full = true;
    const arrives = customer.ask();
    await clock.advance(MINUTE);
    expect(world.poolLines.join()).toContain("The database is unavailable (database or disk is full)");
    expect([...endsMeanwhile.order.outcomes, ...world.runsOf(arrives)]).toEqual([]);
    world.disk.full = false;
    for (const order of [endsMeanwhile.order, outlasts.order, arrives]) expect(await outcome(order)).toEqual(RAN_ONCE);
    expect(world.poolLines.join()).toContain("The database is back.");
  });

  test("costs no second run at whatever moment it fills", async () => {
    const { world, clock, customer, outcome } = await scene();
    for (let delay = 0; delay < 6 * SECOND; delay = 2 * delay + 10) {
      const order = customer.ask({ duration: 100 * SECOND });
      await clock.advance(delay);
      world.disk.full = true;
      await clock.advance(MINUTE);
      world.disk.full = false;
      expect(await outcome(order), `after ${delay} ms`).toEqual(RAN_ONCE);
    }
  });

  test("loses nothing if the pool is killed meanwhile", async () => {
    const { world, clock, customer, pool, running, outcome } = await scene();
    const { order } = await running({ duration: SECOND });
    world.disk.full = true;
    const arrives = customer.ask();
    await clock.advance(20 * MINUTE);
    pool.kill();
    world.disk.full = false;
    pool.start();
    expect(await outcome(arrives)).toEqual(RAN_ONCE);
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });
});

describe("a relay", () => {
  test("that is down gets the result when it is back, across a restart of the pool, and delays no other", async () => {
    const { world, clock, relay, pool, running, outcome } = await scene({ relays: 2 });
    const { order } = await running({ duration: SECOND });
    relay.faults.handshake = "reset";
    relay.restart();
    await clock.advance(SECOND);
    expect(order.outcomes.map(({ relays }) => relays.size)).toEqual([1]);
    pool.kill();
    pool.start();
    await clock.advance(10 * MINUTE);
    relay.faults = {};
    expect(await outcome(order)).toEqual(RAN_ONCE);
    expect(order.outcomes[0]?.relays).toEqual(new Set(world.relays));
  });

  test("that the pool cannot reach has its requests read when it can", async () => {
    const { clock, customer, relay, outcome } = await scene();
    relay.faults.handshake = "hang";
    relay.goHalfOpen();
    const order = customer.ask();
    await clock.advance(20 * MINUTE);
    relay.faults = {};
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  test("that sends a forged copy first cannot hide the request", async () => {
    const { customer, relay, outcome } = await scene();
    relay.faults.forge = true;
    expect(await outcome(customer.ask())).toEqual(RAN_ONCE);
  });

  test("that has a result, and refuses it when it is sent again, causes no error beside it", async () => {
    const { world, customer, relay, pool, outcome } = await scene();
    relay.faults.noOk = true;
    const order = customer.ask();
    await world.until(() => order.outcomes.length > 0);
    pool.kill();
    const [result] = order.outcomes;
    relay.faults = { refuseEvent: ({ id }) => (id === result?.id ? "invalid: created_at is too old" : undefined) };
    pool.start();
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  test("that refuses a result for good causes an error only if all others do too", async () => {
    const { world, customer, outcome } = await scene({ relays: 2 });
    const outcomes = [];
    for (const { faults } of world.relays) {
      faults.sizeLimit = { bytes: 10_000, manner: "strfry" };
      outcomes.push(await outcome(customer.ask({ padding: 10_000 })));
    }
    expect(outcomes).toEqual([RAN_ONCE, { error: expect.stringMatching(/every relay refused .* too large/) }]);
  });
});
