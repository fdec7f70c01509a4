import { describe, expect, test, vi } from "vitest";
import { JobError, type JobRunner } from "../../src/index.js";
import { statusOf } from "../support/customer.js";
import { LINKS } from "./links.js";
import { gate, probe, text, textOf } from "./probe.js";

function fails(error: unknown) {
  return () => {
    throw error;
  };
}

describe.each(LINKS)("over $link", ({ start, polled }) => {
  test("init comes once, then each job passes canRun, preRun, run and postRun, each awaited", async () => {
    const { join, customer } = await start();
    const calls: string[] = [];
    const step =
      <Value>(name: string, value?: Value) =>
      async () => {
        calls.push(name);
        await new Promise((resolve) => setImmediate(resolve));
        calls.push(`${name} done`);
        return value as Value;
      };
    const hooks = { canRun: step("canRun", true), preRun: step<void>("preRun"), run: step("run", "ok") };
    await join([probe({ ...hooks, init: step<void>("init"), postRun: step<void>("postRun") })]);
    await Promise.all([customer.ask(customer.request("probe")), customer.ask(customer.request("probe"))]);

    const job = ["canRun", "preRun", "run", "postRun"];
    await expect.poll(() => calls).toEqual(["init", ...job, ...job].flatMap((name) => [name, `${name} done`]));
  });

  test("a text is the result as it is, and any other value is sent as JSON", async () => {
    const { join, customer } = await start();
    const results = ['"quoted"', { a: [1] }, 0, null, undefined];
    await join([probe({ run: (ctx) => results[Number(textOf(ctx))] })]);
    const events = await Promise.all(results.map((_, at) => customer.ask(customer.request("probe", text(`${at}`)))));
    expect(events.map(({ kind }) => kind)).toEqual(results.map(() => 6003));
    expect(events.map(({ content }) => content)).toEqual(['"quoted"', '{"a":[1]}', "0", "null", ""]);
  });

  test.each([
    ["one job at a time by default", () => {}, 1],
    ["64 jobs at once after setRunInParallel(true) in init", (runner: JobRunner) => runner.setRunInParallel(true), 64],
    ["as many jobs at once as it says", (runner: JobRunner) => runner.setRunInParallel(true, 3), 3],
  ])("a runner runs %s, and holds up no other runner", async (_, configure, most) => {
    const { join, customer } = await start();
    const { open, opened } = gate();
    const run = vi.fn(() => opened);
    const slow: JobRunner = probe({ init: () => configure(slow), run });
    await join([slow, probe({}, { meta: { name: "Quick" }, filter: {} })]);
    const requests = Array.from({ length: most + 2 }, () => customer.request("probe"));
    await Promise.all(requests.map((request) => customer.publish(request)));

    await expect.poll(() => run.mock.calls.length).toBe(most);
    expect((await customer.ask(customer.request("quick"))).content).toBe("Quick");
    expect(run).toHaveBeenCalledTimes(most);
    open();
    for (const request of requests) expect((await customer.outcome(request)).kind).toBe(6003);
    expect(run).toHaveBeenCalledTimes(most + 2);
  });

  test("if canRun returns false, nothing is published, another runner gets the job, and the first is not asked again", async () => {
    const { join, customer } = await start();
    const asked: unknown[] = [];
    const run = vi.fn(() => "picky");
    await join([probe({ run, canRun: (ctx) => asked.push(textOf(ctx)) > 1 })]);
    const refused = await customer.publish(customer.request("probe", text("first")));
    await expect.poll(() => asked).toEqual(["first"]);
    // The runner has one slot and the older job goes first, so a second offer of it would come before these.
    for (const later of ["second", "third"]) await customer.ask(customer.request("probe", text(later)));
    expect(customer.answers(refused)).toEqual([]);

    await join([probe({}, { meta: { name: "Other" } })]);
    expect((await customer.outcome(refused)).content).toBe("Other");
    expect(asked).toEqual(["first", "second", "third"]);
    expect(run).toHaveBeenCalledTimes(2);
  });

  describe.each(["preRun", "run"] as const)("a throw in %s", (hook) => {
    test("of a JobError fails the job with its message, even where retries are asked for", async () => {
      const { join, customer } = await start();
      const thrower = vi.fn(fails(new JobError("Send a shorter text.")));
      await join([probe({ [hook]: thrower }, { retries: 3, retryDelay: 0 })]);
      const { tags } = await customer.ask(customer.request("probe"));
      expect(tags).toContainEqual(["status", "error", "Send a shorter text."]);
      expect(thrower).toHaveBeenCalledOnce();
    });

    test.each([new Error("password=hunter2"), "password=hunter2"])(
      "of %o fails the job at once, with a reference to the cause in the node's log",
      async (error) => {
        const { join, customer, poolLines } = await start();
        const thrower = vi.fn(fails(error));
        const { lines } = await join([probe({ [hook]: thrower })]);
        const failure = await customer.ask(customer.request("probe"));
        const [reference = "none"] = failure.content.match(/\b[0-9a-f]{8}\b/) ?? [];

        expect(statusOf(failure)).toBe("error");
        expect(lines.find((line) => line.includes(reference))).toContain("hunter2");
        expect(JSON.stringify([customer.received, poolLines])).not.toContain("hunter2");
        expect(thrower).toHaveBeenCalledOnce();
      },
    );
  });

  test.each([
    [1, 6003],
    [2, 7000],
  ])("with one retry, a job that throws %i times ends in one event of kind %i", async (failures, kind) => {
    const { join, customer } = await start();
    const runs: number[] = [];
    const run: JobRunner["run"] = ({ retries }) => (runs.push(retries) > failures ? "ok" : fails(new Error("flaky"))());
    await join([probe({ run }, { retries: 1, retryDelay: 0 })]);
    const request = customer.request("probe");
    await customer.ask(request);
    expect(customer.outcomes(request).map((event) => event.kind)).toEqual([kind]);
    expect(runs).toEqual([0, 1]);
  });

  test("postRun follows a run that threw, but neither it nor run follows a preRun that threw", async () => {
    const { join, customer } = await start();
    const calls: string[] = [];
    const step = (name: string) => (ctx: Parameters<JobRunner["run"]>[0]) => {
      calls.push(`${textOf(ctx)}: ${name}`);
      if (textOf(ctx) === `bad ${name}`) throw new JobError("No.");
    };
    await join([probe({ preRun: step("preRun"), run: step("run"), postRun: step("postRun") })]);
    for (const input of ["bad preRun", "bad run"]) await customer.ask(customer.request("probe", text(input)));
    await expect
      .poll(() => calls)
      .toEqual(["bad preRun: preRun", "bad run: preRun", "bad run: run", "bad run: postRun"]);
  });

  test("a throw in postRun is logged and changes no outcome", async () => {
    const { join, customer } = await start();
    const { lines } = await join([probe({ postRun: fails(new JobError("cleanup broke")) })]);
    const request = customer.request("probe");
    await customer.ask(request);
    await customer.ask(customer.request("probe"));
    expect(customer.outcomes(request).map(({ content }) => content)).toEqual(["Probe"]);
    expect(lines.join()).toContain("cleanup broke");
  });

  test("a result over the limit, or one that is not JSON, fails its job and not the next", async () => {
    const { join, customer } = await start({ env: { POOL_FILES_PORT: "" } });
    const results = ["é".repeat(2 ** 19 + 1), 1n, "fine"];
    await join([probe({ run: () => results.shift() })]);
    expect((await customer.ask(customer.request("probe"))).content).toMatch(/1048578 bytes.*limit is 1048576/);
    expect(statusOf(await customer.ask(customer.request("probe")))).toBe("error");
    expect((await customer.ask(customer.request("probe"))).content).toBe("fine");
  });

  test("the customer sees progress and partial results in order, and nothing of the job's log", async () => {
    const { join, customer, poolLines } = await start();
    const run: JobRunner["run"] = (ctx) => {
      ctx.getLogger().info("a private note");
      ctx.progress("half way");
      ctx.partial("first half");
      return "whole";
    };
    const { lines } = await join([probe({ run })]);
    const request = await customer.publish(customer.request("probe"));
    await customer.feedback(request, "success");

    const told = customer.answers(request).filter(({ content }) => content);
    expect(told.map((event) => [statusOf(event) ?? event.kind, event.content])).toEqual([
      [polled ? "log" : "processing", "half way"],
      [polled ? "log" : "partial", "first half"],
      [6003, "whole"],
    ]);
    expect(JSON.parse(lines.find((line) => line.includes("a private note")) ?? "")).toMatchObject({ job: request.id });
    expect(JSON.stringify([customer.received, poolLines])).not.toContain("a private note");
  });

  test("a job that takes a while is reported as processing", async () => {
    const { join, customer } = await start();
    const { opened } = gate();
    await join([probe({ run: () => opened })]);
    const request = await customer.publish(customer.request("probe"));
    expect((await customer.feedback(request, "processing")).tags).toContainEqual(["p", customer.pubkey]);
  });
});
