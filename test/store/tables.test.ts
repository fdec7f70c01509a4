import { describe, expect, test } from "vitest";
import type { StoredJob } from "../../src/store/tables/job-table.js";
import { AWKWARD, addJobs, DATABASES, openStore, record, request } from "./rig.js";

const finished = record({ name: "finished", outcome: "result" });

function claimed(job: StoredJob, worker: string, until = 100): StoredJob {
  const hold = { token: `token ${job.seq}`, worker, node: "node", runner: AWKWARD, timeout: 1 };
  return { ...job, record: record({ name: "claimed", until, hold }) };
}

describe.for(DATABASES)("on $name", ({ use }) => {
  const fresh = use();
  const open = async () => (await openStore(await fresh())).store;

  test("a request is stored once, and finished jobs are found but not locked", async () => {
    const store = await open();
    const [one, two] = [request(), request()];
    await store.write(async (tx) => {
      const [job] = await addJobs(tx, [one]);
      expect([...(await tx.jobs.insert([one.event, two.event, two.event])).keys()]).toEqual([two.event.id]);
      expect(await tx.jobs.known([one.event.id, "other"])).toEqual(new Set([one.event.id]));
      expect(await tx.jobs.lock([one.event.id, one.event.id, "other"])).toEqual([job]);
      const done = { ...job, record: finished, answer: { id: "answer", content: "42" } };
      await tx.jobs.save([done], tx.now);
      expect(await tx.jobs.lock([one.event.id])).toEqual([]);
      expect(await tx.jobs.find(one.event.id)).toEqual(done);
      expect(await tx.jobs.find("other")).toBeUndefined();
      expect(await tx.jobs.countOpen()).toBe(0);
    });
  });

  test("strangers' text comes back as it was", async () => {
    const store = await open();
    const [job] = await store.write((tx) => addJobs(tx, [request("customer", AWKWARD)], ["queue"]));
    const resolved = { ...claimed(job, "worker"), inputs: JSON.stringify([AWKWARD]) };
    const action = { template: AWKWARD, meta: { [AWKWARD]: 1 }, sockets: {} };
    const runner = { id: "r", node: "node", name: AWKWARD, filter: { filterByRunOn: AWKWARD }, queue: "queue" };
    await store.write(async (tx) => {
      await tx.jobs.saveInputs(resolved);
      await tx.jobs.save([resolved], tx.now);
      expect(await tx.jobs.find(job.event.id)).toEqual(resolved);
      expect(await tx.jobs.lock([job.event.id])).toEqual([resolved]);
      expect(await tx.queues.lockFirst("queue", 1)).toEqual([resolved]);
      const done = { ...job, record: finished, answer: { id: "answer", content: AWKWARD } };
      await tx.jobs.save([done], tx.now);
      expect(await tx.jobs.find(job.event.id)).toEqual(done);
      await tx.nodes.announce("node", { name: AWKWARD, description: AWKWARD, picture: AWKWARD }, tx.now);
      await tx.nodes.saveActions("node", new Map([[AWKWARD, action]]), tx.now);
      expect(await tx.nodes.actionsOf("node")).toEqual([action]);
      await tx.runners.markSeen([runner], tx.now);
      expect(await tx.runners.all()).toEqual([{ ...runner, joinedAt: tx.now }]);
    });
  });

  test("open jobs are found by their time and in pages, and only old finished ones are pruned", async () => {
    const store = await open();
    await store.write(async (tx) => {
      const [a, b, c] = (await addJobs(tx, [request(), request(), request()])).sort((x, y) => x.seq - y.seq);
      await tx.jobs.save([claimed(b, "worker", 200), claimed(c, "worker", 100)], 0);
      expect(await tx.jobs.due(200, 10)).toEqual([c.event.id, b.event.id]);
      expect(await tx.jobs.due(5000, 1)).toEqual([c.event.id]);
      expect(await tx.jobs.openAfter(a.seq, 1)).toMatchObject([{ id: b.event.id, seq: b.seq }]);
      await tx.jobs.save([{ ...b, record: finished }], 10);
      await tx.jobs.save([{ ...c, record: finished }], 20);
      expect(await tx.jobs.prune(20, 10)).toBe(1);
      expect(await tx.jobs.known([a, b, c].map(({ event }) => event.id))).toEqual(new Set([a.event.id, c.event.id]));
    });
  });

  test("customers take turns in a queue, and a job leaves all its queues at once", async () => {
    const store = await open();
    await store.write(async (tx) => {
      const flood = await addJobs(tx, [request("a"), request("a"), request("a")], ["one", "two"]);
      const [late] = await addJobs(tx, [request("b")], ["one"]);
      expect(await tx.queues.lockFirst("one", 3)).toEqual([flood[0], flood[1], late]);
      expect(await tx.queues.entriesOf([late.seq])).toEqual([{ job: late.seq, queue: "one", customer: "b" }]);
      await tx.queues.remove(flood.map(({ seq }) => seq));
      expect(await tx.queues.nonEmpty(["one", "two", "three"])).toEqual(["one"]);
    });
  });

  test("a worker's jobs are orphans once the lease of its latest session ends", async () => {
    const store = await open();
    await store.write(async (tx) => {
      const [job] = await addJobs(tx, [request(), request()]);
      const claims = [{ id: job.event.id, token: `token ${job.seq}` }];
      await tx.jobs.save([claimed(job, "worker")], 0);
      await tx.workers.join("worker", "old", 10);
      await tx.workers.join("worker", "new", 100);
      await tx.workers.setLease("worker", "old", 20);
      expect(await tx.workers.claimedBy("worker")).toEqual(claims);
      expect(await tx.workers.orphans(99)).toEqual([]);
      await tx.workers.setLease("worker", "new", 50);
      await tx.workers.prune(1000);
      expect(await tx.workers.orphans(99)).toEqual(claims);
    });
  });

  test("rates add up and cancellations are kept, until they are pruned", async () => {
    const store = await open();
    const rate = { customer: "a", minute: 5, count: 2 };
    const cancellation = { job: "job", author: "a" };
    await store.write(async ({ customers }) => {
      await customers.countRequests([rate, { ...rate, minute: 6 }]);
      expect(await customers.countRequests([rate])).toEqual([{ ...rate, count: 4 }]);
      await customers.addCancellations([cancellation, cancellation], 10);
      expect(await customers.cancellationsOf(["job", "other"])).toEqual([cancellation]);
      await customers.prune(6, 11);
      expect(await customers.countRequests([rate])).toEqual([rate]);
      expect(await customers.cancellationsOf(["job"])).toEqual([]);
    });
  });

  test("a customer's open jobs are told from its finished ones and from others'", async () => {
    const store = await open();
    await store.write(async (tx) => {
      const jobs = await addJobs(tx, [request("a"), request("a"), request("b")]);
      await tx.jobs.save([{ ...jobs[1], record: finished }], tx.now);
      const ids = jobs.map(({ event }) => event.id);
      expect(await tx.customers.openAmong("a", [...ids, "other"])).toEqual([ids[0]]);
    });
  });

  test("cursors follow the clock back, and no two announcements share a second", async () => {
    const store = await open();
    const profile = { name: "", description: "", picture: "" };
    await store.write(async ({ cursors, nodes, now }) => {
      await cursors.advance("relay", [5, 5003], now);
      await cursors.advance("relay", [5003, 5004], now - 1);
      expect(Object.fromEntries(await cursors.forRelay("relay"))).toEqual({ 5: now, 5003: now - 1, 5004: now - 1 });
      expect(await nodes.announce("node", profile, now)).toBe(now);
      expect(await nodes.announce("node", profile, now + 1)).toBe(now + 1000);
      expect(await nodes.announce("node", profile, now + 9000)).toBe(now + 9000);
    });
  });
});
