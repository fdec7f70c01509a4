import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../src/base/clock.js";
import { TIMEOUT } from "../simulation/world/runner.js";
import { RAN_AGAIN, RAN_ONCE, scene } from "./scene.js";

describe("a run that blocks the event loop", () => {
  test.each([13 * SECOND, TIMEOUT - SECOND])("for %i ms runs once, and so does its neighbour", async (blocks) => {
    const { customer, running, outcome } = await scene({ nodes: 1 });
    const neighbour = await running({ service: "serial", duration: 5 * SECOND });
    expect(await outcome(customer.ask({ blocks }))).toEqual(RAN_ONCE);
    expect(await outcome(neighbour.order)).toEqual(RAN_ONCE);
  });

  test("runs once though its claim was lost with the pool", async () => {
    const { clock, customer, pool, run, outcome } = await scene();
    const order = customer.ask({ blocks: MINUTE });
    await clock.advance(30);
    pool.kill();
    await run(order);
    pool.start();
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  test("costs a job that was offered meanwhile none of its three chances", async () => {
    const { world, clock, customer, running, outcome } = await scene({ nodes: 1 });
    await running({ blocks: 20 * SECOND });
    const waiting = customer.ask({ service: "serial" });
    await clock.advance(15 * SECOND);
    const stored = await world.disk.inspect((tables) => tables.jobs.find(waiting.id));
    expect(stored?.record.marks.map(([, step]) => step)).toEqual(["offer", "tick"]);
    expect(stored?.record).toMatchObject({ state: { name: "queued" }, deaths: 0 });
    expect(await outcome(waiting)).toEqual(RAN_ONCE);
  });

  test("for ever ends in a time-out, and runs nowhere else", async () => {
    const { world, customer, outcome } = await scene();
    const order = customer.ask({ blocks: 100 * HOUR });
    expect(await outcome(order)).toEqual({ error: `The job took longer than ${TIMEOUT / SECOND} s.` });
    expect(world.runsOf(order)).toHaveLength(1);
    expect(world.poolLines.join()).toContain("blocked its node's event loop");
  });

  test.each([
    ["kill", 15],
    ["freeze", 30],
  ] as const)("does not hide the %s of its process", async (fault, seconds) => {
    const { clock, running, run, outcome } = await scene();
    const { order, host } = await running({ blocks: 100 * SECOND });
    await clock.advance(40 * SECOND);
    const struckAt = clock.now();
    host.process?.[fault]();
    expect((await run(order, 2)).at - struckAt).toBeLessThanOrEqual(seconds * SECOND);
    expect(await outcome(order)).toEqual(RAN_AGAIN);
  });
});

describe("canRun", () => {
  test.each(["throw", "hang"] as const)("is asked again after a %s", async (declining) => {
    const { customer, outcome } = await scene({ nodes: 1 });
    expect(await outcome(customer.ask({ declinedBy: ["node0"], declining, declines: [1, 2, 3] }))).toEqual(RAN_ONCE);
  });

  test("is asked again if the only node pauses during it", async () => {
    const { world, clock, customer, outcome } = await scene({ nodes: 1 });
    const order = customer.ask({ declinedBy: ["node0"], declining: "hang", declines: [1] });
    await clock.advance(SECOND);
    world.nodes[0]?.process?.freeze();
    await clock.advance(12 * SECOND);
    world.nodes[0]?.process?.thaw();
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  test.each([undefined, "throw"] as const)("cannot decline a paid job (%s)", async (declining) => {
    const { customer, outcome } = await scene({ nodes: 1, wallets: ["shop"] });
    const declines = [2, 3, 4, 5, 6];
    const order = customer.ask({ price: 5000, paysAfter: SECOND, declinedBy: ["node0"], declining, declines });
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });
});

test("a cancelled run that ignores its signal keeps its slot, and the operator is told", async () => {
  const { world, customer, running, run, outcome } = await scene({ nodes: 1 });
  const { order, at } = await running({ service: "serial", duration: 100 * SECOND });
  customer.cancel(order);
  const next = customer.ask({ service: "serial" });
  expect((await run(next)).at - at).toBeGreaterThanOrEqual(100 * SECOND);
  expect(world.nodes[0]?.warnings.join()).toContain("keeps its slot");
  expect(await outcome(next)).toEqual(RAN_ONCE);
});

test("ctx.call keeps to its timeout while the pool is away", async () => {
  const { world, clock, pool, running, outcome } = await scene({ nodes: 1 });
  const { order } = await running({ buys: { duration: 100 * SECOND, budget: 0, timeout: 5 * SECOND } });
  pool.kill();
  await clock.advance(7 * SECOND);
  expect(world.runsOf(order)[0]?.callEnded).toBe(true);
  pool.start();
  expect(await outcome(order)).toEqual({ error: expect.stringContaining("when its time was up") });
});
