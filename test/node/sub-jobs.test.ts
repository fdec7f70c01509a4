import { once } from "node:events";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { defineRunner, JobError, type SubJob } from "../../src/index.js";
import { Customer, statusOf } from "../support/customer.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { startRig } from "../support/rig.js";
import { LINKS } from "./links.js";
import { gate } from "./probe.js";

const sockets = { in: { n: { type: "integer", required: true } } } as const;
const param = (n: number) => [["param", "n", `${n}`]];
const draft = (runOn: string, n = 0) => ({ kind: 5003, tags: [["param", "run-on", runOn], ...param(n)] });

function countdown(seen: object[] = []) {
  return defineRunner({
    name: "countdown",
    sockets,
    async run(ctx) {
      const { n } = ctx.input;
      seen.push(ctx.getJob());
      return n === 0 ? "liftoff" : `${n} ${await ctx.call("countdown", { n: n - 1 })}`;
    },
  });
}

describe.each(LINKS)("over $link", ({ start }) => {
  test("a serial runner can call itself, eight deep", async () => {
    const { join, customer } = await start();
    await join([countdown()]);
    expect((await customer.ask(customer.request("countdown", param(8)))).content).toBe("8 7 6 5 4 3 2 1 liftoff");
  });

  test("sub-jobs nest no deeper than eight", async () => {
    const { join, customer } = await start();
    await join([countdown()]);
    expect((await customer.ask(customer.request("countdown", param(9)))).content).toMatch(/Sub-jobs may nest 8 deep/);
  });

  test("a lent slot goes to descendants alone", async () => {
    const { join, customer } = await start();
    const { open, opened } = gate();
    const started: number[] = [];
    const run = async (ctx) => {
      started.push(ctx.input.n);
      if (ctx.input.n === 1) return ctx.waitForContent(ctx.sendJobRequest(draft("slow")));
      return "quick";
    };
    const slow = vi.fn(() => opened.then(() => "slow"));
    await join([
      defineRunner({ name: "outer", sockets, run }),
      defineRunner({ name: "slow", run: slow }),
      defineRunner({ name: "ping", run: () => "" }),
    ]);
    const first = await customer.publish(customer.request("outer", param(1)));
    await expect.poll(() => slow).toHaveBeenCalled();
    const second = await customer.publish(customer.request("outer", param(2)));
    await customer.ask(customer.request("ping"));
    expect(started).toEqual([1]);
    open();
    expect((await customer.outcome(first)).content).toBe("slow");
    expect((await customer.outcome(second)).content).toBe("quick");
  });

  test("a sub-job's error reaches its parent", async () => {
    const { join, customer } = await start();
    const fail = () => Promise.reject(new JobError("No such page."));
    await join([
      defineRunner({ name: "outer", run: (ctx) => ctx.call("inner") }),
      defineRunner({ name: "inner", run: fail }),
    ]);
    expect((await customer.ask(customer.request("outer"))).content).toBe("A sub-job failed: No such page.");
  });

  test("a sub-job of an encrypted job is encrypted", async () => {
    const { join, customer, pool } = await start();
    const seen: object[] = [];
    await join([countdown(seen)]);
    const result = await customer.ask(
      customer.encryptedRequest(pool.pubkey, [["param", "run-on", "countdown"], ...param(2)]),
    );
    expect(customer.decrypt(result)).toBe("2 1 liftoff");
    expect(seen).toMatchObject([{ encrypted: true }, { encrypted: true }, { encrypted: true }]);
  });
});

describe("on our own pool", () => {
  test("a slot is lent to a descendant that another node sent", async () => {
    const { join, customer } = await startRig();
    await join([defineRunner({ name: "a", sockets, run: (ctx) => (ctx.input.n ? ctx.call("b") : "bottom") })]);
    await join([defineRunner({ name: "b", run: (ctx) => ctx.call("a", { n: 0 }) })]);
    expect((await customer.ask(customer.request("a", param(1)))).content).toBe("bottom");
  });

  test("cancelling a job cancels its sub-jobs, and theirs", async () => {
    const { join, customer } = await startRig();
    const signals: AbortSignal[] = [];
    const run = (ctx) => {
      signals.push(ctx.signal);
      return ctx.input.n ? ctx.call("deep", { n: ctx.input.n - 1 }) : once(ctx.signal, "abort");
    };
    await join([defineRunner({ name: "deep", sockets, run })]);
    const request = await customer.publish(customer.request("deep", param(2)));
    await expect.poll(() => signals.length).toBe(3);
    await customer.publish(customer.sign(5, [["e", request.id]]));
    await expect.poll(() => signals.map(({ aborted }) => aborted)).toEqual([true, true, true]);
  });

  test("a re-run picks up its earlier sub-jobs, by request and count", async () => {
    const { join, customer } = await startRig();
    let runs = 0;
    await join([defineRunner({ name: "next", sockets, run: () => `${++runs}` })]);
    const stuck = gate();
    const outer = (then: (ctx) => unknown) =>
      defineRunner({
        name: "outer",
        async run(ctx) {
          const results = [await ctx.call("next", { n: 1 }), await ctx.call("next", { n: 1 })];
          await then(ctx);
          return results.join();
        },
      });
    const { node } = await join([outer((ctx) => Promise.all([stuck.open(), once(ctx.signal, "abort")]))]);
    const request = await customer.publish(customer.request("outer"));
    await stuck.opened;
    await node.stop(0);
    await join([outer(() => {})]);
    expect((await customer.outcome(request)).content).toBe("1,2");
    expect(runs).toBe(2);
  });

  test("a retry sends a failed sub-job again, and picks up one that succeeded", async () => {
    const { join, customer } = await startRig();
    const runs: number[] = [];
    const flaky = (ctx) => (runs.push(ctx.input.n) === 2 ? Promise.reject(new JobError("Busy.")) : "ok");
    const run = async (ctx) => {
      await ctx.call("flaky", { n: 1 });
      return ctx.call("flaky", { n: 2 }).catch((cause) => Promise.reject(new Error("Try again.", { cause })));
    };
    await join([
      defineRunner({ name: "flaky", sockets, run: flaky }),
      defineRunner({ name: "outer", retries: 1, retryDelay: 0, run }),
    ]);
    expect((await customer.ask(customer.request("outer"))).content).toBe("ok");
    expect(runs).toEqual([1, 2, 2]);
  });

  test("a re-run sends anew a sub-job that has expired unanswered", async () => {
    const { join, customer } = await startRig();
    const sent: SubJob[] = [];
    async function run(ctx) {
      const { kind, tags } = draft("nobody");
      const expiration = ["expiration", `${Math.floor(Date.now() / 1000) + 3}`];
      sent.push(await ctx.sendJobRequest({ kind, tags: [...tags, expiration] }));
      await once(ctx.signal, "abort");
    }
    const { node } = await join([defineRunner({ name: "outer", run })]);
    await customer.publish(customer.request("outer"));
    await expect.poll(() => sent[0] && sent[0].expiration < Date.now()).toBe(true);
    await node.stop(0);
    await join([defineRunner({ name: "outer", run })]);
    await expect.poll(() => sent).toHaveLength(2);
    expect(sent[1]?.id).not.toBe(sent[0]?.id);
  });

  test("sub-jobs count against the first customer's rate", async () => {
    const { join, customer } = await startRig({ limits: { requestsPerCustomerMinute: 3 } });
    await join([countdown()]);
    // Seven requests are too many even if a new minute starts between them.
    const outcome = await customer.ask(customer.request("countdown", param(6)));
    expect([statusOf(outcome), outcome.content]).toEqual([
      "error",
      expect.stringMatching(/may cause 3 requests a minute/),
    ]);
  });

  test("a wait that finds no result in time says so", async () => {
    const { join, customer } = await startRig();
    await join([
      defineRunner({ name: "outer", run: (ctx) => ctx.waitFor(ctx.sendSubJobRequest(draft("nobody")), 2, 50) }),
    ]);
    expect((await customer.ask(customer.request("outer"))).content).toMatch(/0 of 2 results/);
  });
});

test("a free sub-job on the same pool answers its parent while the relay withholds the replies", async () => {
  const relay = new FaultyRelay();
  const { url } = await relay.listen();
  onTestFinished(() => relay.close());
  const { join, pool } = await startRig({ env: { NOSTR_RELAYS: url } });
  relay.faults.refuseFilter = (filter) => (filter["#p"]?.includes(pool.pubkey) ? "restricted: not today" : undefined);
  await join([countdown()]);
  const customer = await Customer.connect(url);
  expect((await customer.ask(customer.request("countdown", param(2)))).content).toBe("2 1 liftoff");
});
