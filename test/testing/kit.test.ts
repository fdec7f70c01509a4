import { Server, Socket } from "node:net";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { defineRunner, JobError } from "../../src/index.js";
import { runRunner, startNetwork } from "../../src/testing/index.js";
import { shout } from "../client/rig.js";

const running = (run, more = {}) => defineRunner({ name: "Tested", run, ...more });

describe("runRunner", () => {
  test("returns the result and feedback, and stubs sub-jobs and fetch, with no socket", async () => {
    const spies = [vi.spyOn(Socket.prototype, "connect"), vi.spyOn(Server.prototype, "listen")];
    onTestFinished(() => void vi.restoreAllMocks());
    const runner = running(async (ctx) => {
      ctx.progress("reading");
      await ctx.cacheSet("page", await (await ctx.fetch("https://example.invalid/a")).text());
      ctx.partial("half");
      return ctx.call("shout", { text: await ctx.cacheGet("page") });
    });
    const fetch = ({ url }) => new Response(`page ${url}`);
    expect(await runRunner(runner, {}, { others: [shout()], fetch })).toEqual({
      result: "PAGE HTTPS://EXAMPLE.INVALID/A",
      feedback: [
        { status: "processing", text: "reading" },
        { status: "partial", text: "half" },
      ],
      paid: 0,
    });
    for (const spy of spies) expect(spy).not.toHaveBeenCalled();
  });

  test("keeps the feedback of a run that returns at once", async () => {
    const { feedback } = await runRunner(
      running((ctx) => ctx.progress("now")),
      {},
    );
    expect(feedback).toEqual([{ status: "processing", text: "now" }]);
  });

  test("returns errors as the customer gets them, and the cause that the customer does not get", async () => {
    expect((await runRunner(shout(), {})).error).toContain('"text" is required');
    expect(
      (
        await runRunner(
          running(() => Promise.reject(new JobError("No."))),
          {},
        )
      ).error,
    ).toBe("No.");
    expect(
      await runRunner(
        running((ctx) => ctx.fetch("https://example.invalid/")),
        {},
      ),
    ).toMatchObject({
      error: expect.stringContaining("The provider's log has the cause"),
      cause: { message: expect.stringContaining("Give runRunner a `fetch`") },
    });
  });

  test("reports a decline, and throws what init throws", async () => {
    const declining = Object.assign(shout(), { canRun: () => false });
    expect((await runRunner(declining, { text: "a" })).error).toBe("canRun declined the job.");
    const init = (node) => Promise.reject(new Error(node.getEnvironment().WHY));
    await expect(
      runRunner(Object.assign(shout(), { init }), { text: "a" }, { env: { WHY: "no key" } }),
    ).rejects.toThrow("no key");
  });

  test("cancels, and waits for postRun", async () => {
    const cancel = new AbortController();
    const postRun = vi.fn();
    const runner = running((ctx) => {
      cancel.abort(new Error("Enough."));
      return new Promise((resolve) => ctx.signal.addEventListener("abort", resolve));
    });
    expect((await runRunner(Object.assign(runner, { postRun }), {}, { signal: cancel.signal })).error).toBe("Enough.");
    expect(postRun).toHaveBeenCalledOnce();
  });

  test("pays a price in play money", async () => {
    const runner = running((ctx) => ctx.requestPayment(2000).then(() => "done"), { price: 5000 });
    expect(await runRunner(runner, {}, { encrypt: true })).toMatchObject({ result: "done", paid: 7000 });
  });
});

test("startNetwork sells a job", async () => {
  const { client, join, bank, close } = await startNetwork();
  onTestFinished(close);
  await join([running(() => "sold", { price: 3000 })]);
  const job = await client.call(await client.find("tested"), {}, { budget: 3000 });
  expect((await job.result()).content).toBe("sold");
  expect(bank.balance("provider")).toBe(3000);
});
