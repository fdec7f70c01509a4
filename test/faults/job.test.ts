import { describe, expect, test } from "vitest";
import { MINUTE, SECOND } from "../../src/base/clock.js";
import { RETRIES, TIMEOUT } from "../simulation/world/runner.js";
import { RAN_ONCE, scene } from "./scene.js";

const PLAIN_ERROR = {
  error: expect.stringMatching(/^The job failed\. The provider's log has the cause, under \w+\.$/),
};

test("three nodes share the work, and each job runs once", async () => {
  const { world, clock, customer } = await scene({ nodes: 3, relays: 2 });
  const orders = Array.from({ length: 60 }, () => customer.ask({ duration: SECOND }));
  await clock.advance(MINUTE);
  expect(orders.map((order) => [world.runsOf(order).length, order.outcomes.length])).toEqual(orders.map(() => [1, 1]));
  expect(world.nodes.map(({ name }) => world.runs.filter(({ node }) => node === name).length)).toEqual([20, 20, 20]);
});

describe.each([undefined, "throw", "hang"] as const)("a canRun that declines (%s)", (declining) => {
  test("leaves the job to another runner", async () => {
    const { customer, run, outcome } = await scene();
    for (const [declines, takes] of [
      ["node0", "node1"],
      ["node1", "node0"],
    ] as const) {
      const order = customer.ask({ declinedBy: [declines], declining });
      expect((await run(order)).node).toBe(takes);
      expect(await outcome(order)).toEqual(RAN_ONCE);
    }
  });

  test("is asked again only after a failure, a few times, and the job expires in silence", async () => {
    const { world, clock, customer } = await scene();
    const order = customer.ask({ declinedBy: ["node0", "node1"], declining, ttl: 3 * MINUTE });
    await clock.advance(2 * MINUTE);
    for (const host of world.hosts) host.kill();
    await world.start();
    await clock.advance(3 * MINUTE);
    expect(world.claims.offersOf(order.id)).toHaveLength(declining ? 8 : 2);
    expect(order.answers).toEqual([]);
    const stored = await world.disk.inspect((tables) => tables.jobs.find(order.id));
    expect(stored?.record.state).toEqual({ name: "finished", outcome: "expired" });
  });
});

describe("a throw", () => {
  test("in run or preRun fails the job at once, and hides its message", async () => {
    const { world, customer, outcome } = await scene();
    expect(await outcome(customer.ask({ service: "serial", throws: 1 }))).toEqual(PLAIN_ERROR);
    expect(await outcome(customer.ask({ service: "serial", throwsIn: "preRun" }))).toEqual(PLAIN_ERROR);
    expect(world.runs).toHaveLength(1);
  });

  test("of a JobError shows its message, and is not retried", async () => {
    const { world, customer, outcome } = await scene();
    expect(await outcome(customer.ask({ fails: true }))).toEqual({ error: "Cannot do job 0" });
    expect(world.runs).toHaveLength(1);
  });

  test("in postRun changes no outcome", async () => {
    const { customer, outcome } = await scene();
    expect(await outcome(customer.ask({ throwsIn: "postRun" }))).toEqual(RAN_ONCE);
  });

  test("is retried with back-off as often as the runner asks, across a restart", async () => {
    const { world, clock, customer, pool, run, outcome } = await scene();
    const recovers = customer.ask({ throws: RETRIES });
    expect(await outcome(recovers)).toEqual({ resultOfRun: 3, runs: 3 });
    const [first = 0, second = 0, third = 0] = world.runsOf(recovers).map(({ at }) => at);
    expect(second - first).toBeGreaterThanOrEqual(SECOND);
    expect(third - second).toBeGreaterThanOrEqual(2 * SECOND);

    const hopeless = customer.ask({ throws: RETRIES + 1 });
    await run(hopeless, 2);
    await clock.advance(500);
    pool.kill();
    pool.start();
    expect(await outcome(hopeless)).toEqual(PLAIN_ERROR);
    expect(world.runsOf(hopeless)).toHaveLength(RETRIES + 1);
  });
});

describe("a running job's signal aborts, and its customer gets an error,", () => {
  test("on cancellation", async () => {
    const { customer, running, outcome } = await scene();
    const { order, signal } = await running({ duration: MINUTE });
    customer.cancel(order);
    expect(await outcome(order)).toEqual({ error: "The job was cancelled by its customer." });
    expect(signal.reason).toEqual(new Error("The job was cancelled by its customer."));
  });

  test("on expiry", async () => {
    const { running, outcome } = await scene();
    const { order, signal } = await running({ duration: MINUTE, ttl: 10 * SECOND });
    expect(await outcome(order)).toEqual({ error: "The request expired before the job was done." });
    expect(signal.reason).toEqual(new Error("The request has expired."));
  });

  test("on time-out, and the next job runs once that run has returned", async () => {
    const { customer, running, outcome } = await scene({ nodes: 1 });
    const { order, signal } = await running({ service: "serial", duration: 10 * MINUTE });
    const next = customer.ask({ service: "serial" });
    expect(await outcome(order)).toEqual({ error: `The job took longer than ${TIMEOUT / SECOND} s.` });
    expect(signal.aborted).toBe(true);
    expect(await outcome(next)).toEqual(RAN_ONCE);
  });
});

test("a chained job outlasts a restart of everything while it waits for its input", async () => {
  const { world, clock, customer, outcome } = await scene();
  const parent = customer.draft({ scheme: "nip44" });
  const child = customer.ask({ scheme: "nip04", parent });
  await clock.advance(MINUTE);
  for (const host of world.hosts) host.kill();
  await world.start();
  customer.send(parent);
  expect(await outcome(child)).toEqual(RAN_ONCE);
  expect(JSON.parse(String(child.outcomes[0]?.text)).input).toBe(parent.outcomes[0]?.text);
});
