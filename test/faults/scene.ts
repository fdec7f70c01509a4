import { expect, onTestFinished } from "vitest";
import { MINUTE } from "../../src/base/clock.js";
import { Random } from "../simulation/random.js";
import type { JobSpec, Order } from "../simulation/world/customer.js";
import type { NodeHost, PoolHost } from "../simulation/world/hosts.js";
import type { Result, Run } from "../simulation/world/runner.js";
import { type Shape, World } from "../simulation/world/world.js";
import type { FaultyRelay } from "../support/faulty-relay.js";

/** Starts a simulated pool, relay and nodes, on which a test causes one fault. */
export async function scene(shape: Partial<Shape> = {}) {
  const world = new World(new Random(expect.getState().currentTestName ?? ""), {
    pools: 1,
    nodes: 2,
    relays: 1,
    latency: 3,
    ...shape,
  });
  onTestFinished(() => world.end());
  await world.start();
  // No claim expires in a pool's first seconds, so let those pass.
  await world.clock.advance(MINUTE);

  /** Waits for the job's nth run. */
  async function run(order: Order, nth = 1) {
    await world.until(() => world.runsOf(order).length >= nth);
    const found = world.runsOf(order)[nth - 1] as Run;
    return { ...found, host: world.nodes.find(({ name }) => name === found.node) as NodeHost };
  }

  return {
    world,
    clock: world.clock,
    customer: world.customer,
    pool: world.pools[0] as PoolHost,
    relay: world.relays[0] as FaultyRelay,
    run,

    /** Asks for a job, and waits until its customer has been told that it runs. */
    async running(spec: JobSpec) {
      const order = world.customer.ask(spec);
      await world.until(() => order.answers.length > 0);
      return { order, ...(await run(order)) };
    },

    /**
     * Waits for the outcome, and then long enough for a second one to show. For a result, it returns which run made it.
     */
    async outcome(order: Order) {
      await world.until(() => order.outcomes.length > 0, 70 * MINUTE);
      await world.clock.advance(2 * MINUTE);
      expect(order.outcomes).toHaveLength(1);
      const { type, text } = order.outcomes[0] ?? {};
      if (type === "error") return { error: text };
      const runs = world.runsOf(order);
      const { run } = JSON.parse(String(text)) as Result;
      return { resultOfRun: runs.indexOf(world.runs[run] as Run) + 1, runs: runs.length };
    },
  };
}

export const RAN_ONCE = { resultOfRun: 1, runs: 1 };
export const RAN_AGAIN = { resultOfRun: 2, runs: 2 };
