import { describe, expect, test, vi } from "vitest";
import { statusOf } from "../support/customer.js";
import { startRig } from "../support/rig.js";
import { LINKS } from "./links.js";
import { gate, probe, text, textOf, untilAborted } from "./probe.js";

describe.each(LINKS)("over $link", ({ start, polled }) => {
  describe("ctx.signal aborts, the customer is told why, and what run then returns is dropped,", () => {
    async function abortedJob(reason: string, tags: () => string[][], options = {}) {
      const { join, customer } = await start();
      const { signals, run } = untilAborted();
      await join([probe({ run: (ctx) => (textOf(ctx) === "next" ? "" : run(ctx)) }, options)]);
      const request = await customer.publish(customer.request("probe", tags()));
      await expect.poll(() => signals.length).toBe(1);

      async function expectAbort() {
        await customer.outcome(request);
        // The runner has one slot, so by this job's outcome the aborted run has returned.
        await customer.ask(customer.request("probe", text("next")));
        expect(signals.map((signal) => signal.reason?.message)).toEqual([expect.stringContaining(reason)]);
        expect(customer.outcomes(request).map((event) => [statusOf(event), event.content])).toEqual([
          ["error", expect.stringContaining(reason)],
        ]);
      }
      return { customer, request, expectAbort };
    }

    // A polling node never learns of a cancellation.
    test.skipIf(polled)("when the customer cancels", async () => {
      const { customer, request, expectAbort } = await abortedJob("cancelled", () => []);
      await customer.feedback(request, "processing");
      await customer.publish(customer.sign(5, [["e", request.id]]));
      await expectAbort();
    });

    test("when the request expires", async () => {
      const inFiveSeconds = () => [["expiration", String(Math.ceil(Date.now() / 1000) + 5)]];
      await (await abortedJob("expired", inFiveSeconds)).expectAbort();
    });

    test("when the run takes longer than its timeout", async () => {
      await (await abortedJob("took longer than 0.05 s", () => [], { timeout: 50 })).expectAbort();
    });
  });

  describe("stop()", () => {
    test("takes no more jobs, and finishes the running one", async () => {
      const { join, customer } = await start();
      const { open, opened } = gate();
      const run = vi.fn((ctx) => opened.then(() => (ctx.signal.aborted ? "aborted" : textOf(ctx))));
      const runner = probe({ run });
      runner.setRunInParallel(true);
      const { node } = await join([runner]);
      const running = await customer.publish(customer.request("probe", text("finished")));
      await expect.poll(() => run.mock.calls.length).toBe(1);

      const stopped = node.stop();
      const late = await customer.publish(customer.request("probe"));
      await join([probe({}, { meta: { name: "Next" } })]);
      expect((await customer.outcome(late)).content).toBe("Next");
      open();
      await stopped;
      expect((await customer.outcome(running)).content).toBe("finished");
      expect(run).toHaveBeenCalledOnce();
    });

    // `PoolConnector` has no call that hands a job back.
    test.skipIf(polled)("hands back a job that outlasts the grace time, however often that happens", async () => {
      const { join, customer } = await start();
      const { signals, run } = untilAborted();
      const request = customer.request("probe");
      // If a release counted as a crash, the third would fail the job.
      for (let round = 0; round < 3; round++) {
        const { node } = await join([probe({ run })]);
        if (round === 0) await customer.publish(request);
        await expect.poll(() => signals.length).toBe(round + 1);
        await node.stop(10);
        expect(signals[round]?.aborted).toBe(true);
      }
      await join([probe()]);
      await customer.feedback(request, "success");
      expect(customer.outcomes(request).map(({ content }) => content)).toEqual(["Probe"]);
    });

    test("hands back a job whose canRun has not answered", async () => {
      const { join, customer } = await start();
      const { opened } = gate();
      const canRun = vi.fn(() => opened.then(() => true));
      const { node } = await join([probe({ canRun })]);
      const request = await customer.publish(customer.request("probe"));
      await expect.poll(() => canRun.mock.calls.length).toBe(1);
      await node.stop();
      await join([probe()]);
      expect((await customer.outcome(request)).content).toBe("Probe");
    });
  });
});

test("ctx.signal aborts when the node comes back to a pool that does not honour its claim", async () => {
  const { join, customer, pool } = await startRig();
  const { signals, run } = untilAborted();
  await join([probe({ run })]);
  await customer.publish(customer.request("probe"));
  await expect.poll(() => signals[0]?.aborted).toBe(false);

  await pool.close();
  expect(signals[0]?.aborted).toBe(false);
  await startRig({ env: { POOL_GRPC_BINDING_PORT: String(pool.port) } });
  await expect.poll(() => signals[0]?.reason?.message).toContain("another node");
});
