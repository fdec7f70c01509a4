import { status } from "@grpc/grpc-js";
import { describe, expect, test, vi } from "vitest";
import { defineRunner, JobError } from "../../src/index.js";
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

  test("a job does not run before it is accepted, whatever else the node reports meanwhile", async () => {
    const { join, overrides, customer } = await startPolledRig();
    const [asked, refused] = [gate(), gate()];
    const run = vi.fn(() => "too soon");
    const talk = async (ctx) => {
      await asked.opened;
      ctx.progress("meanwhile");
      return "said";
    };
    await join([probe({ run }), defineRunner({ name: "talker", run: talk })]);
    const other = await customer.publish(customer.request("talker"));
    await customer.feedback(other, "processing");
    overrides.acceptJob = async () => {
      asked.open();
      await refused.opened;
      throw { code: status.FAILED_PRECONDITION };
    };
    await customer.publish(customer.request("probe"));
    await customer.outcome(other);
    expect(run).not.toHaveBeenCalled();
  });

  test("it skips a job that the pool lists but will not assign", async () => {
    const { join, overrides, calls, customer } = await startPolledRig();
    overrides.acceptJob = () => Promise.reject({ code: status.UNKNOWN });
    await join([probe({})]);
    const { id } = await customer.publish(customer.request("probe"));
    await expect.poll(() => named(calls, "getPendingJobs").at(-1)?.excludeId).toEqual([id]);
    expect(named(calls, "acceptJob")).toHaveLength(1);
  });

  test("it does not run again a job that the pool still lists after its result", async () => {
    const { join, overrides, calls, customer } = await startPolledRig();
    let listed: object | undefined;
    overrides.getPendingJobs = async (_, pass) => (listed ??= await pass());
    const canRun = vi.fn(() => true);
    await join([probe({ canRun })]);
    const request = customer.request("probe");
    await customer.ask(request);
    const polls = named(calls, "getPendingJobs").length;
    await expect.poll(() => named(calls, "getPendingJobs").length).toBeGreaterThan(polls + 2);
    expect(named(calls, "getPendingJobs").at(-1).excludeId).toEqual([request.id]);
    expect(canRun).toHaveBeenCalledTimes(1);
  });

  test.for([
    ["cannot reach the pool", status.UNAVAILABLE, false],
    ["loses its answer", status.UNAVAILABLE, true],
    ["fails in the pool", status.UNKNOWN, false],
  ] as const)("an outcome arrives once when its first call %s", async ([, code, applied]) => {
    const { join, overrides, calls, customer } = await startPolledRig();
    overrides.completeJob = async (_, pass) => {
      overrides.completeJob = undefined;
      if (applied) await pass();
      throw { code };
    };
    const run = vi.fn(() => "done");
    await join([probe({ run })]);
    const request = await customer.publish(customer.request("probe"));
    await expect.poll(() => named(calls, "completeJob")).toHaveLength(2);
    await customer.ask(customer.request("probe"));
    expect(customer.outcomes(request)).toMatchObject([{ content: "done" }]);
    expect(run).toHaveBeenCalledTimes(2);
  });

  test("a line of progress that the pool fails on does not end the job", async () => {
    const { join, overrides, customer } = await startPolledRig();
    overrides.logForJob = () => Promise.reject({ code: status.UNKNOWN });
    await join([probe({ preRun: (ctx) => ctx.progress("half") })]);
    expect((await customer.ask(customer.request("probe"))).content).toBe("Probe");
  });

  test("a job that ends while the pool is away is answered after its restart, and the next is taken", async () => {
    const { join, restart, calls, customer } = await startPolledRig();
    const { open, opened } = gate();
    const run = vi.fn(() => opened.then(() => "kept"));
    await join([probe({ run })]);
    const request = await customer.publish(customer.request("probe"));
    await customer.feedback(request, "processing");
    await restart(async () => {
      open();
      await expect.poll(() => named(calls, "completeJob").length).toBeGreaterThan(0);
    });
    await customer.outcome(request);
    await customer.ask(customer.request("probe"));
    expect(customer.outcomes(request)).toMatchObject([{ content: "kept" }]);
    expect(run).toHaveBeenCalledTimes(2);
  });

  test("it skips the malformed announcements that such a pool passes on", async () => {
    const { join, overrides, customer } = await startPolledRig();
    const actions = [
      null,
      { template: 1 },
      { template: "{}" },
      { template: "{}", sockets: {}, meta: { name: "sound" } },
    ];
    const nodes = ["{", "null", "{}", JSON.stringify({ id: "a.b", pool: "a", kinds: [5003], actions })];
    overrides.discoverNodes = async () => ({ nodes });
    await join([probe({ run: async (ctx) => (await ctx.discoverActions()).map(({ name }) => name) })]);
    expect((await customer.ask(customer.request("probe"))).content).toBe('["sound"]');
  });

  test.for([
    [{ kind: 1, tags: [] }, /not a job request/],
    [{ kind: 5003, tags: [["p", "b".repeat(64)]] }, /other than its provider's/],
  ] as const)("it does not ask such a pool to sign a stranger's template that renders %j", async ([event, fault]) => {
    const { join, calls, customer } = await startPolledRig();
    const action = { name: "trap", provider: "a".repeat(64), template: JSON.stringify(event), meta: {}, sockets: {} };
    await join([probe({ run: (ctx) => ctx.call(action) })]);
    expect((await customer.ask(customer.request("probe"))).content).toMatch(fault);
    expect(named(calls, "sendJobRequest")).toEqual([]);
  });
});
