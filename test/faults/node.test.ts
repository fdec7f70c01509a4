import { describe, expect, test } from "vitest";
import { MINUTE, SECOND } from "../../src/base/clock.js";
import { RAN_AGAIN, RAN_ONCE, scene } from "./scene.js";

describe("a node that dies", () => {
  test("has its job run elsewhere within 15 s", async () => {
    const { clock, running, run, outcome } = await scene();
    const { order, host } = await running({ duration: MINUTE });
    const diedAt = clock.now();
    host.kill();
    expect((await run(order, 2)).at - diedAt).toBeLessThanOrEqual(15 * SECOND);
    expect(await outcome(order)).toEqual(RAN_AGAIN);
  });

  test("has jobs wait for it, if it was the only one", async () => {
    const { world, clock, customer, outcome } = await scene({ nodes: 1 });
    world.nodes[0]?.kill();
    await clock.advance(30 * MINUTE);
    const order = customer.ask();
    await clock.advance(20 * MINUTE);
    world.nodes[0]?.start();
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  test("and never comes back leaves its customer an error when the request expires", async () => {
    const { running, outcome } = await scene({ nodes: 1 });
    const { order, host } = await running({ duration: MINUTE, ttl: 5 * MINUTE });
    host.kill();
    expect(await outcome(order)).toEqual({ error: "The request expired before the job was done." });
  });

  test("takes no job from a process that shares its token", async () => {
    const { world, running, outcome } = await scene();
    for (const node of world.nodes) {
      node.kill();
      node.key = "0".repeat(64);
    }
    await world.start();
    const [first, second] = [await running({ duration: MINUTE }), await running({ duration: MINUTE })];
    expect(first.host).not.toBe(second.host);
    first.host.kill();
    first.host.start();
    expect([await outcome(first.order), await outcome(second.order)]).toEqual([RAN_AGAIN, RAN_ONCE]);
  });
});

describe("a job that crashes its node", () => {
  test("fails at the third death, and takes no neighbour with it", async () => {
    const { world, customer, outcome } = await scene({ nodes: 1 });
    for (const node of world.nodes) node.restartDelay = () => SECOND;
    const neighbours = [
      customer.ask({ duration: 5 * SECOND }),
      customer.ask({ duration: 5 * SECOND, service: "serial" }),
    ];
    const poison = customer.ask({ duration: SECOND, crashes: true });
    expect(await outcome(poison)).toEqual({ error: "The job was given up: its node was lost 3 times while it ran." });
    expect(world.runsOf(poison)).toHaveLength(3);
    for (const order of neighbours) expect(await outcome(order)).toEqual({ resultOfRun: 3, runs: 3 });
  });

  test("gets a node to itself, though other jobs keep coming", async () => {
    const { world, clock, customer, run } = await scene({ nodes: 1 });
    for (const node of world.nodes) node.restartDelay = () => SECOND;
    const poison = customer.ask({ crashes: true });
    await run(poison, 2);
    await clock.advance(2 * SECOND);
    const others = [];
    for (let n = 0; n < 30; n++) {
      others.push(customer.ask({ duration: 2 * SECOND, service: n % 3 ? "parallel" : "serial" }));
      await clock.advance(SECOND);
    }
    expect(world.runsOf(poison)).toHaveLength(3);
    await clock.advance(2 * MINUTE);
    expect(others.map((order) => world.runsOf(order).length)).toEqual(others.map(() => 1));
  });

  test.each([0, 1])("leaves no node waiting for it once it is gone (%i)", async (frozen) => {
    const { world, clock, customer, run, running } = await scene();
    for (const node of world.nodes) node.restartDelay = () => SECOND;
    const poison = customer.ask({ crashes: true });
    await run(poison, 2);
    await clock.advance(3 * SECOND);
    const busy = [await running({ duration: 100 * SECOND }), await running({ duration: 100 * SECOND })];
    await clock.advance(15 * SECOND);
    // One of the two is being kept free for the job, and is out of reach just as the job is cancelled.
    busy[frozen]?.host.process?.freeze();
    await clock.advance(7 * SECOND);
    customer.cancel(poison);
    await clock.advance(200);
    busy[frozen]?.host.process?.thaw();
    await clock.advance(10 * SECOND);
    const others = busy.map(() => customer.ask({ service: "serial", duration: MINUTE }));
    await clock.advance(5 * SECOND);
    expect(others.map((order) => world.runsOf(order).length)).toEqual([1, 1]);
  });
});

describe("a node that freezes", () => {
  test("for a moment keeps its job", async () => {
    const { clock, running, outcome } = await scene();
    const { order, host } = await running({ duration: MINUTE });
    host.process?.freeze();
    await clock.advance(15 * SECOND);
    host.process?.thaw();
    expect(await outcome(order)).toEqual(RAN_ONCE);
  });

  test("has its job run elsewhere within 30 s, and its own late result dropped", async () => {
    const { clock, running, run, outcome } = await scene();
    const { order, host } = await running({ duration: 20 * SECOND });
    const frozeAt = clock.now();
    host.process?.freeze();
    expect((await run(order, 2)).at - frozeAt).toBeLessThanOrEqual(30 * SECOND);
    host.process?.thaw();
    expect(await outcome(order)).toEqual(RAN_AGAIN);
  });

  test("aborts the job that it has lost when it wakes", async () => {
    const { clock, running, run } = await scene();
    const { order, host, signal } = await running({ duration: 100 * SECOND });
    host.process?.freeze();
    await run(order, 2);
    host.process?.thaw();
    await clock.advance(10 * SECOND);
    expect(signal.reason).toEqual(new Error("The job has passed to another node."));
  });

  test("while idle delays a job by no more than its offer", async () => {
    const { world, clock, customer, run, outcome } = await scene();
    world.nodes[0]?.process?.freeze();
    const askedAt = clock.now();
    const orders = [customer.ask(), customer.ask()];
    for (const order of orders) expect((await run(order)).at - askedAt).toBeLessThanOrEqual(13 * SECOND);
    for (const order of orders) expect(await outcome(order)).toEqual(RAN_ONCE);
  });
});

describe("a link", () => {
  test.each(["cut", "goHalfOpen"] as const)("that breaks (%s) costs no second run", async (fault) => {
    const { running, outcome } = await scene();
    const short = await running({ duration: SECOND });
    const long = await running({ duration: MINUTE });
    for (const { host } of [short, long]) host.link?.[fault]();
    expect([await outcome(short.order), await outcome(long.order)]).toEqual([RAN_ONCE, RAN_ONCE]);
  });

  test("that stays down has the job run elsewhere, and the first result dropped", async () => {
    const { running, run, outcome } = await scene();
    const { order, host } = await running({ duration: 25 * SECOND });
    host.partitioned = true;
    host.link?.goHalfOpen();
    await run(order, 2);
    host.partitioned = false;
    expect(await outcome(order)).toEqual(RAN_AGAIN);
  });
});

describe("a node that gets SIGTERM", () => {
  test("finishes its job, takes no other, and exits", async () => {
    const { world, customer, running, outcome } = await scene({ nodes: 1 });
    const { order, host } = await running({ duration: 20 * SECOND });
    host.terminate();
    const later = customer.ask();
    expect(await world.until(() => !host.process?.alive)).toBeLessThanOrEqual(21 * SECOND);
    expect(await outcome(order)).toEqual(RAN_ONCE);
    expect(world.runsOf(later)).toEqual([]);
    host.start();
    expect(await outcome(later)).toEqual(RAN_ONCE);
  });

  test("hands back a job that outlasts the grace, which counts as no death", async () => {
    const { world, clock, customer, run, outcome } = await scene();
    for (const node of world.nodes) node.restartDelay = () => SECOND;
    const order = customer.ask({ duration: MINUTE });
    for (let nth = 1; nth <= 3; nth++) {
      const { host, signal } = await run(order, nth);
      const askedAt = clock.now();
      host.terminate();
      expect(Math.round(((await run(order, nth + 1)).at - askedAt) / SECOND)).toBe(30);
      expect(signal.reason).toEqual(new Error("The node is stopping."));
    }
    expect(await outcome(order)).toEqual({ resultOfRun: 4, runs: 4 });
  });
});
