import { expect, test } from "vitest";
import { defineRunner, type JobContext } from "../../src/index.js";
import { Author } from "../support/customer.js";
import { startRig } from "../support/rig.js";
import { LINKS } from "./links.js";
import { gate, probe } from "./probe.js";

const sockets = { in: { n: { type: "integer", required: true } } } as const;

test.each(LINKS)("over $link, only false from canRun declines", async ({ start }) => {
  const { join, customer } = await start();
  let asked = 0;
  const canRun = () => {
    if (++asked === 1) throw new Error("Not yet.");
    return undefined;
  };
  await join([probe({ canRun })]);
  expect((await customer.ask(customer.request("probe"))).content).toBe("Probe");
  expect(asked).toBe(2);
});

test.each([
  ...LINKS.map((link) => ({ ...link, concurrency: 1, jobs: 2 })),
  { ...LINKS[0], concurrency: 64, jobs: 140 },
])("over $link, runners with $concurrency slots that call each other all finish", async (shape) => {
  const { start, concurrency, jobs } = shape;
  const { join, customer } = await start();
  // Each caller waits until every slot of both runners is taken. Half of the slots hold no ancestor of any sub-job.
  const full = gate();
  let callers = 0;
  const calling = (name: string, other: string) =>
    defineRunner({
      name,
      sockets,
      concurrency,
      async run(ctx) {
        if (ctx.input.n === 0) return name;
        if (++callers === 2 * concurrency) full.open();
        await full.opened;
        return ctx.call(other, { n: 0 });
      },
    });
  await join([calling("a", "b"), calling("b", "a")]);
  const names = Array.from({ length: jobs }, (_, index) => (index % 2 ? "a" : "b"));
  const results = await Promise.all(names.map((name) => customer.ask(customer.request(name, [["param", "n", "1"]]))));
  expect(results.map(({ content }) => content)).toEqual(names.map((name) => (name === "a" ? "b" : "a")));
});

test("jobs that wait behind a blocking run start with their whole time limit", async () => {
  const { join, customer } = await startRig();
  const asked = gate();
  const retries: number[] = [];
  let checks = 0;
  const runner = probe({
    async canRun() {
      if (++checks === 2) asked.open();
      await asked.opened;
      return true;
    },
    run(ctx) {
      if (retries.push(ctx.retries) === 1) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
      return "done";
    },
  });
  runner.setRunInParallel(true);
  await join([runner]);
  const results = await Promise.all([1, 2].map(() => customer.ask(customer.request("probe"))));
  expect(results.map(({ content }) => content)).toEqual(["done", "done"]);
  // The second job was handed back before it began, and offered anew.
  expect({ checks, retries }).toEqual({ checks: 3, retries: [0, 0] });
});

test("a sub-job that names no provider, and that this pool serves, takes no stranger's result", async () => {
  const { join, customer } = await startRig();
  const forged = gate();
  async function inner(ctx: JobContext) {
    const { id, customerPublicKey } = ctx.getJob();
    const tags = [
      ["e", id],
      ["p", customerPublicKey],
    ];
    await customer.publish(new Author().sign(6003, tags, "forged"));
    await customer.ask(customer.request("ping"));
    forged.open();
    return "ours";
  }
  async function outer(ctx: JobContext) {
    const sent = await ctx.sendJobRequest({ kind: 5003, tags: [["param", "run-on", "inner"]] });
    await forged.opened;
    return ctx.waitForContents(sent);
  }
  const runs = { inner, outer, ping: () => "" };
  await join(Object.entries(runs).map(([name, run]) => defineRunner({ name, run })));
  expect((await customer.ask(customer.request("outer"))).content).toBe('["ours"]');
});
