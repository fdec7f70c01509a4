import { describe, expect, test, vi } from "vitest";
import { defineRunner, type JobContext } from "../../src/index.js";
import { statusOf } from "../support/customer.js";
import { example } from "../template/example.js";
import { LINKS } from "./links.js";
import { probe, text, textOf } from "./probe.js";

const guide = { template: example.template, sockets: example.sockets, filter: {} };

describe.each(LINKS)("over $link", ({ start }) => {
  test("the context gives the job, its inputs and its params", async () => {
    const { join, customer } = await start();
    const run = vi.fn((_: JobContext) => "");
    const runner = probe({ run });
    const { node } = await join([runner]);
    const request = customer.request("probe", [
      ["i", "one", "text"],
      ["i", "two", "text", "", "query"],
      ["i", "three", "text", "", "query"],
      ["param", "top-k", "3", "4"],
      ["param", "top_k", "5"],
      ["param", "empty", ""],
    ]);
    await customer.ask(request);
    await customer.ask(customer.request("probe", [["output", "text/plain"]]));
    const [ctx, bare] = run.mock.calls.flat() as [JobContext, JobContext];

    expect(ctx.getJob()).toMatchObject({ id: request.id, customerPublicKey: customer.pubkey, runOn: "probe" });
    expect(ctx.getNode()).toBe(node);
    expect(ctx.getRunner()).toBe(runner);
    expect(ctx.getJobInputs().map(({ data }) => data)).toEqual(["one", "two", "three"]);
    expect(ctx.getJobInputs("query").map(({ data }) => data)).toEqual(["two", "three"]);
    expect(ctx.getJobInput("query")).toMatchObject({ data: "two", type: "text", marker: "query" });
    expect([ctx.getJobInput("other"), bare.getJobInput()]).toEqual([undefined, undefined]);
    expect(ctx.getJobParamValues("top_k")).toEqual(["3", "4", "5"]);
    expect(ctx.getJobParamValues("other", ["x"])).toEqual(["x"]);
    expect(["top_k", "empty", "other"].map((key) => ctx.getJobParamValue(key, 7))).toEqual(["3", 7, 7]);
    expect([ctx.getOutputFormat(), bare.getOutputFormat()]).toEqual(["application/json", "text/plain"]);
  });

  test("ctx.input is the request as the sockets describe it", async () => {
    const { join, customer } = await start();
    await join([probe({ run: (ctx) => ctx.input }, guide)]);
    const inputOf = async (...tags: string[][]) =>
      JSON.parse((await customer.ask(customer.request("my-new-action", tags))).content);
    const defaults = { k: 0, outputType: "application/json" };

    expect(await inputOf()).toEqual(defaults);
    expect(await inputOf(["param", "k", "2"], ["output", "text/plain"])).toEqual({ k: 2, outputType: "text/plain" });
    expect(await inputOf(["i", "a", "text"], ["i", "b", "prompt"])).toEqual({ ...defaults, queries: ["a", "b"] });
    expect(
      await inputOf(["i", "a", "text", "", "other"], ["i", "b", "text", "", "query"], ["param", "other", "c"]),
    ).toEqual({ ...defaults, queries: ["b"] });
  });

  test("a value that breaks its schema gets an error that names the socket, before preRun and run", async () => {
    const { join, customer } = await start();
    const work = vi.fn();
    const sockets = { in: { words: { type: "string", required: true }, times: { type: "integer", maximum: 9 } } };
    const reader = { meta: { name: "Reader" }, filter: {}, sockets };
    await join([
      probe({ preRun: work, run: work }, { sockets }),
      probe({ canRun: (ctx) => Boolean(ctx.input), run: work }, reader),
    ]);
    for (const runOn of ["probe", "reader"]) {
      for (const [tags, socket] of [
        [[], "words"],
        [[...text("a"), ["param", "times", "10"]], "times"],
        [[...text("a"), ["param", "times", "many"]], "times"],
      ] as [string[][], string][]) {
        const failure = await customer.ask(customer.request(runOn, tags));
        expect([statusOf(failure), failure.content]).toEqual(["error", expect.stringContaining(`"${socket}"`)]);
      }
    }
    expect(work).not.toHaveBeenCalled();
  });

  test("where the template cannot be read backwards, ctx.input says why and getJobInput works", async () => {
    const { join, customer } = await start();
    const template = '{"kind": 5003, "tags": [["param", "run-on", "probe"], ["i", "Dear {{in.name}}", "text"]]}';
    const run = vi.fn(textOf);
    await join([probe({ run }, { template, sockets: { in: { name: { type: "string" } } } })]);
    expect((await customer.ask(customer.request("probe", text("Dear Ada")))).content).toBe("Dear Ada");
    expect(() => run.mock.calls[0]?.[0].input).toThrow(/cannot be read backwards.*in\.name.*getJobInput/);
  });

  test("defineRunner needs a name, sockets and run", async () => {
    const { join, customer } = await start();
    const runner = defineRunner({
      name: "Say Again",
      sockets: { in: { words: { type: "string", required: true }, times: { type: "integer", default: 2 } } },
      run: ({ input }) => input.words.repeat(input.times),
    });
    await join([runner]);
    expect((await customer.ask(customer.request("say-again", text("ho")))).content).toBe("hoho");
  });

  test("a runner gets the jobs that match each of its filters as a whole, and no others", async () => {
    const { join, customer } = await start();
    const canRun = vi.fn((_: JobContext) => true);
    const filter = { filterByRunOn: "search|find", filterByDescription: "urgent.*", filterByCustomer: customer.pubkey };
    await join([
      probe({ canRun }, { meta: { name: "Search" }, filter }),
      probe({ canRun }, { meta: { name: "Foreign" }, filter: { filterByRunOn: "find", filterByCustomer: "0+" } }),
      probe({}, { meta: { name: "Translate", kind: 5002 }, filter: {} }),
    ]);
    const urgent = [["about", "urgent work"]];
    const others = [
      customer.request("web-search", urgent),
      customer.request("searches", urgent),
      customer.request("search", [["about", "not urgent"]]),
    ];
    const wanted = [customer.request("search", urgent), customer.request("find", urgent)];
    for (const request of others) await customer.publish(request);
    for (const request of wanted) expect((await customer.ask(request)).content).toBe("Search");

    expect(await customer.ask(customer.sign(5002, text("hola")))).toMatchObject({ kind: 6002, content: "Translate" });
    expect(canRun.mock.calls.map(([ctx]) => ctx.getJob().id)).toEqual(wanted.map(({ id }) => id));
    expect(others.flatMap((request) => customer.answers(request))).toEqual([]);
  });
});
