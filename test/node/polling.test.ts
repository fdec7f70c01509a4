import { describe, expect, test, vi } from "vitest";
import { JobError } from "../../src/index.js";
import { startPolledRig } from "../support/polled-pool.js";
import { gate, probe, text, textOf } from "./probe.js";

const named = (calls: { name: string; request }[], name: string) =>
  calls.filter((call) => call.name === name).map(({ request }) => request);

describe("on a pool that has only PoolConnector", () => {
  test("the node announces itself, and polls with anchored filters", async () => {
    const { join, calls, customer } = await startPolledRig();
    await join([probe({})]);
    await customer.ask(customer.request("probe"));
    expect(calls.slice(0, 5).map(({ name }) => name)).toEqual([
      "announceNode",
      "announceEventTemplate",
      "getPendingJobs",
      "acceptJob",
      "completeJob",
    ]);
    expect(named(calls, "getPendingJobs")[0]).toMatchObject({ filterByRunOn: "^(?:probe)$", wait: 60_000 });
  });

  test("it accepts no more jobs than it has slots", async () => {
    const { join, joinDirectly, calls, customer } = await startPolledRig();
    const { open, opened } = gate();
    await join([probe({ run: () => opened })]);
    const requests = await Promise.all([1, 2, 3].map(() => customer.publish(customer.request("probe"))));
    await expect.poll(() => named(calls, "acceptJob").length).toBe(1);
    await joinDirectly([probe({})]);
    await expect.poll(() => requests.flatMap((request) => customer.outcomes(request)).length).toBe(2);
    expect(named(calls, "acceptJob")).toHaveLength(1);
    open();
  });

  test("it is not asked again about a job that it declined, and leaves it out of its polls", async () => {
    const { join, calls, customer } = await startPolledRig();
    const canRun = vi.fn((ctx) => textOf(ctx) === "yes");
    await join([probe({ canRun })]);
    const declined = await customer.publish(customer.request("probe", text("no")));
    await expect.poll(() => named(calls, "getPendingJobs").at(-1).excludeId).toEqual([declined.id]);
    await customer.ask(customer.request("probe", text("yes")));
    expect(canRun).toHaveBeenCalledTimes(2);
    expect(named(calls, "getPendingJobs").length).toBeLessThan(6);
  });

  test("it does not run a job that another node accepted first", async () => {
    const { join, connector, customer } = await startPolledRig();
    const [considering, decided] = [gate(), gate()];
    const run = vi.fn(() => "ours");
    const canRun = () => {
      considering.open();
      return decided.opened.then(() => true);
    };
    await join([probe({ canRun, run })]);
    const request = await customer.publish(customer.request("probe"));
    await considering.opened;
    const rival = connector();
    await rival.getPendingJobs({ filterByRunOn: "probe", wait: 60_000 }, {});
    await rival.acceptJob({ jobId: request.id }, {});
    decided.open();
    await customer.ask(customer.request("probe"));
    expect(run).toHaveBeenCalledTimes(1);
  });

  test("an encrypted job sends no progress, and only a fixed error", async () => {
    const { join, calls, customer, pool } = await startPolledRig();
    const run = (ctx) => {
      ctx.progress("secret");
      ctx.partial("secret");
      throw new JobError("secret");
    };
    await join([probe({ run })]);
    await customer.ask(customer.encryptedRequest(pool.pubkey, [["param", "run-on", "probe"]]));
    expect(named(calls, "cancelJob")).toMatchObject([{ reason: "The job failed." }]);
    expect(JSON.stringify(calls)).not.toContain("secret");
  });
});
