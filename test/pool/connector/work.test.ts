import { readFileSync } from "node:fs";
import { join } from "node:path";
import { finalizeEvent } from "nostr-tools";
import { describe, expect, test } from "vitest";
import { MINUTE } from "../../../src/base/clock.js";
import { TIMING } from "../../../src/base/limits.js";
import { defineRunner } from "../../../src/index.js";
import type { Connector } from "../../../src/rpc/connector.js";
import { gate } from "../../node/probe.js";
import { statusOf } from "../../support/customer.js";
import { startRig } from "../../support/rig.js";
import { as } from "../storage/rig.js";
import { openBarePool } from "./bare-pool.js";

const REPORTS = ["logForJob", "outputForJob", "completeJob", "cancelJob"] as const;
const NOTHING = { runOn: "", input: [], results: [] };
const FILTER = { filterByRunOn: "echo", filterByBids: [{ amount: 0, currency: "bitcoin", protocol: "lightning" }] };
const text = (value: string) => [["i", value, "text"]];

/** Makes exactly the calls of a node on the existing SDKs, one job at a time. */
async function existingNode(pool: Connector, signal: AbortSignal, taken: string[]) {
  const options = { signal };
  await pool.announceNode({ name: "Old", description: "Polls", iconUrl: "" }, options);
  await pool.announceEventTemplate({ meta: '{"kind":5003,"name":"Echo"}', template: "{}", sockets: "{}" }, options);
  for (;;) {
    const { jobs } = await pool.getPendingJobs({ ...FILTER, wait: 60_000, excludeId: taken }, options);
    for (const { id: jobId, input } of jobs) {
      if (!(await pool.acceptJob({ jobId }, options).catch(() => undefined))) continue;
      taken.push(jobId);
      await pool.logForJob({ jobId, log: "working" }, options);
      await pool.completeJob({ jobId, output: `polled ${input[0]?.data}` }, options);
    }
  }
}

async function withWaitingJob(tags = text("x")) {
  const rig = await startRig();
  const node = rig.connector();
  const poll = node.getPendingJobs({ ...FILTER, wait: 60_000 }, {});
  const request = await rig.customer.publish(rig.customer.request("echo", tags));
  return { ...rig, node, request, jobId: request.id, jobs: (await poll).jobs };
}

describe("nodes that poll", () => {
  test("share one queue with a streaming node, and each job is answered once", async () => {
    const { join, connector, customer } = await startRig();
    const { open, opened } = gate();
    const streamed: string[] = [];
    const run = async (ctx) => {
      streamed.push(ctx.getJob().id);
      await opened;
      return "streamed";
    };
    await join([defineRunner({ name: "echo", concurrency: 3, run })]);
    const stop = new AbortController();
    const taken: string[][] = [[], []];
    const nodes = taken.map((ids) => existingNode(connector(), stop.signal, ids).catch(() => {}));
    const requests = await Promise.all(
      Array.from({ length: 30 }, (_, n) => customer.publish(customer.request("echo", text(`${n}`)))),
    );

    await expect.poll(() => taken.flat().length + streamed.length).toBe(30);
    open();
    for (const request of requests) await customer.feedback(request, "success");
    stop.abort();
    await Promise.all(nodes);
    expect(streamed).toHaveLength(3);
    expect([...taken.flat(), ...streamed].sort()).toEqual(requests.map(({ id }) => id).sort());
    expect(requests.map((request) => customer.outcomes(request).length)).toEqual(requests.map(() => 1));
  });

  test("get a job in the fields that existing SDKs read, the moment it is there", async () => {
    const { jobs, request, customer, pool } = await withWaitingJob([
      ["i", "b", "text"],
      ["i", "a", "url", "", "main"],
      ["bid", "2000"],
    ]);
    expect(jobs).toMatchObject([
      {
        id: request.id,
        kind: 5003,
        runOn: "echo",
        customerPublicKey: customer.pubkey,
        provider: pool.pubkey,
        outputFormat: "application/json",
        maxExecutionTime: 900_000,
        input: [{ data: "a", type: "url", marker: "main" }, { data: "b" }],
        bid: { amount: 2000, currency: "bitcoin", protocol: "lightning" },
      },
    ]);
  });

  test("have their filters matched unanchored, and their exclusions kept", async () => {
    const { node, jobId } = await withWaitingJob();
    const ids = async (request) => (await node.getPendingJobs(request, {})).jobs.map(({ id }) => id);
    expect(await ids({ filterByRunOn: "ch", wait: 60_000 })).toEqual([jobId]);
    expect(await ids({ ...FILTER, excludeId: [jobId], wait: 50 })).toEqual([]);
    expect(await ids({ filterByBids: [{ amount: 1, currency: "bitcoin", protocol: "lightning" }], wait: 50 })).toEqual(
      [],
    );
  });

  test("publish logs, and results that do not end the job", async () => {
    const { node, jobId, request, customer } = await withWaitingJob();
    expect((await node.acceptJob({ jobId }, {})).results).toMatchObject([{ status: "PROCESSING" }]);
    await customer.feedback(request, "processing");
    await node.logForJob({ jobId, log: "half" }, {});
    await node.outputForJob({ jobId, output: "first" }, {});
    await customer.feedback(request, "partial");
    expect(await node.isJobDone({ jobId }, {})).toEqual({ isDone: false });
    await node.completeJob({ jobId, output: "last" }, {});
    await customer.feedback(request, "success");
    expect((await customer.feedback(request, "log")).content).toBe("half");
    expect(customer.outcomes(request).map(({ content }) => content)).toEqual(["first", "last"]);
    expect((await node.getJob({ jobId }, {})).results).toMatchObject([
      { status: "SUCCESS", result: { content: "last" } },
    ]);
  });

  test("finish a job after an upgrade, though its interim result from version 0.1.0 has no tag that says so", async () => {
    const { node, jobId, request, customer, restart, dataDir } = await withWaitingJob();
    await node.acceptJob({ jobId }, {});
    const key = Buffer.from(readFileSync(join(dataDir, "pool.key"), "utf8").trim(), "hex");
    const reply = (kind: number, content: string, ...own: string[][]) => {
      const tags = [...own, ["e", jobId], ["p", customer.pubkey]];
      return customer.publish(finalizeEvent({ kind, content, tags, created_at: request.created_at }, key));
    };
    await restart(() => Promise.all([reply(6003, "first"), reply(7000, "", ["status", "partial"])]));
    const isOpen = () =>
      expect.poll(() => node.isJobDone({ jobId }, {}), { timeout: 10_000 }).toEqual({ isDone: false });
    await isOpen();
    await node.outputForJob({ jobId, output: "second" }, {});
    await restart(() => {});
    await isOpen();
    await node.completeJob({ jobId, output: "last" }, {});
    await expect
      .poll(() => customer.outcomes(request).map(({ content }) => content))
      .toEqual(["first", "second", "last"]);
  });

  test("fail a job with cancelJob", async () => {
    const { node, jobId, request, customer } = await withWaitingJob();
    await node.acceptJob({ jobId }, {});
    await node.cancelJob({ jobId, reason: "no luck" }, {});
    const outcome = await customer.outcome(request);
    expect([statusOf(outcome), outcome.content]).toEqual(["error", "no luck"]);
  });

  test("may log after their outcome, to no effect", async () => {
    const { node, jobId, request, customer } = await withWaitingJob();
    await node.acceptJob({ jobId }, {});
    await node.completeJob({ jobId, output: "done" }, {});
    expect((await node.logForJob({ jobId, log: "late" }, {})).results).toEqual([]);
    await customer.feedback(request, "success");
    expect(customer.answers(request).map(statusOf)).not.toContain("log");
  });

  test("can wait for a job that another node runs", async () => {
    const { node, jobId, connector } = await withWaitingJob();
    const watcher = connector();
    await watcher.getPendingJobs({ ...FILTER, wait: 60_000 }, {});
    const watched = watcher.getJob({ jobId, wait: 60_000 }, {});
    await watcher.isJobDone({ jobId }, {});
    await node.acceptJob({ jobId }, {});
    await node.completeJob({ jobId, output: "done" }, {});
    expect((await watched).results).toMatchObject([{ status: "SUCCESS", result: { content: "done" } }]);
  });

  test("have their announcements limited in size and rate, but may repeat one", async () => {
    const { connector } = await startRig({ limits: { announcementBytes: 1000 } });
    const node = connector();
    const announce = (n: number) => node.announceEventTemplate({ template: `${n}`.repeat(400) }, {});
    const refused = (words: RegExp) => ({ code: "RESOURCE_EXHAUSTED", message: expect.stringMatching(words) });
    const together = await Promise.allSettled([1, 2, 3, 4].map(announce));
    expect(together.filter(({ status }) => status === "fulfilled")).toHaveLength(2);
    await announce(together.findIndex(({ status }) => status === "fulfilled") + 1);
    await expect(node.announceNode({ description: "x".repeat(400) }, {})).rejects.toMatchObject(
      refused(/limit is 1000/),
    );
    expect((await node.discoverNearbyActions({}, {})).actions).toHaveLength(2);

    const eager = (await startRig({ limits: { announcementsPerNodeMinute: 2 } })).connector();
    // Five calls exceed the limit even if the rate limiter's minute ends among them.
    const calls = Promise.all([1, 2, 3, 4, 5].map(() => eager.announceNode({ name: "Eager" }, {})));
    await expect(calls).rejects.toMatchObject(refused(/2 times a minute/));
  });

  test("hold a claim, with no heartbeat, for as long as a run may take", async () => {
    const { pool, settle, clock, customer, send, told } = await openBarePool();
    const calls = pool.connector;
    const poll = { filterByRunOn: "echo", filterByBids: [], excludeId: [] };
    const pending = async (node: string) =>
      (await settle(calls.getPendingJobs(poll, as(node)))).jobs?.map(({ id }) => id);
    expect(await pending("silent")).toEqual([]);
    const request = await send(customer.request("echo"));
    const jobId = request.id;
    expect(await pending("silent")).toEqual([jobId]);
    await settle(calls.acceptJob({ jobId }, as("silent")));

    await clock.advance(TIMING.run);
    expect(await pending("next")).toEqual([]);
    await clock.advance(MINUTE);
    expect(await pending("next")).toEqual([jobId]);
    await settle(calls.acceptJob({ jobId }, as("next")));
    expect(await settle(calls.completeJob({ jobId, output: "late" }, as("silent")))).toEqual({ id: jobId });
    await settle(calls.completeJob({ jobId, output: "in time" }, as("next")));
    expect(told(request)).toEqual(["in time"]);
  });

  test("can touch only the jobs that they have claimed, and read only those that their filters pass", async () => {
    const { node, jobId, connector } = await withWaitingJob();
    const [rival, stranger] = [connector(), connector()];
    await rival.getPendingJobs({ ...FILTER, wait: 60_000 }, {});
    await node.completeJob({ jobId, output: "early" }, {});
    await node.acceptJob({ jobId }, {});
    await expect(rival.acceptJob({ jobId }, {})).rejects.toMatchObject({ code: "FAILED_PRECONDITION" });
    await expect(stranger.acceptJob({ jobId }, {})).rejects.toMatchObject({ code: "PERMISSION_DENIED" });
    await expect(node.acceptJob({ jobId: "a\0b" }, {})).rejects.toMatchObject({ code: "NOT_FOUND" });
    for (const call of REPORTS) {
      for (const other of [rival, stranger]) expect(await other[call]({ jobId }, {})).toMatchObject(NOTHING);
      expect(await node[call]({ jobId: "a\0b" }, {})).toMatchObject(NOTHING);
    }
    await expect(stranger.getJob({ jobId }, {})).rejects.toMatchObject({ code: "PERMISSION_DENIED" });
    await expect(node.acceptJob({ jobId }, {})).rejects.toMatchObject({ code: "FAILED_PRECONDITION" });
    await node.completeJob({ jobId, output: "mine" }, {});
    expect((await node.getJob({ jobId }, {})).results).toMatchObject([{ result: { content: "mine" } }]);
  });

  test("get OK for every report after a cancellation, and nothing of it is published", async () => {
    const { node, jobId, customer } = await withWaitingJob();
    await node.acceptJob({ jobId }, {});
    await customer.publish(customer.sign(5, [["e", jobId]]));
    await node.getJob({ jobId, wait: 30_000 }, {});
    const late = { jobId, log: "late", output: "late", reason: "late" };
    for (const call of REPORTS) expect(await node[call](late, {})).toMatchObject(NOTHING);
    await expect.poll(() => customer.received.map(statusOf)).toContain("error");
    expect(JSON.stringify(customer.received)).not.toContain("late");
  });

  test("get one job from each poll", async () => {
    const { node, jobId, customer } = await withWaitingJob();
    const second = await customer.publish(customer.request("echo"));
    const poll = async (excludeId: string[]) =>
      (await node.getPendingJobs({ ...FILTER, excludeId, wait: 30_000 }, {})).jobs.map(({ id }) => id);
    expect(await poll([jobId])).toEqual([second.id]);
    expect(await poll([])).toEqual([jobId]);
  });

  test("are told what is wrong with a filter or a template", async () => {
    const node = (await startRig({ limits: { runnersPerNode: 1 } })).connector();
    const invalid = (message: RegExp) => ({ code: "INVALID_ARGUMENT", message: expect.stringMatching(message) });
    await expect(node.getPendingJobs({ filterByRunOn: "(" }, {})).rejects.toMatchObject(invalid(/filterByRunOn/));
    await expect(node.announceEventTemplate({ meta: "{" }, {})).rejects.toMatchObject(invalid(/meta must be/));
    await node.getPendingJobs({ filterByRunOn: "a" }, {});
    await expect(node.getPendingJobs({ filterByRunOn: "b" }, {})).rejects.toMatchObject(invalid(/1 different filters/));
  });
});
