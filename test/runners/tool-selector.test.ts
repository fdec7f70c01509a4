import { expect, test, vi } from "vitest";
import { ToolSelectorRunner } from "../../runners/index.js";
import { defineRunner, JobError, type JobRunner } from "../../src/index.js";
import { openShop } from "../payments/shop.js";
import { MockModel, type ModelRequest } from "../support/mock-model.js";
import { startRig } from "../support/rig.js";

function toolNamed(name: string, run: (text: string) => string, meta = {}) {
  const sockets = { in: { text: { type: "string", required: true } } } as const;
  const definition = { name, description: `Does ${name}`, meta: { tags: ["tool"], ...meta }, sockets };
  return defineRunner({ ...definition, run: (ctx) => run(ctx.input.text) });
}

const calling = (name: string, ...texts: unknown[]) => ({ calls: texts.map((text) => ({ name, input: { text } })) });
const resultsIn = ({ messages }: ModelRequest) =>
  JSON.stringify(messages.filter(({ role }) => role === "tool").map(({ content }) => JSON.parse(content)));
const namesIn = (request?: ModelRequest) => request?.tools?.map((tool) => tool.function.name).sort();

async function open(model: MockModel, runners: JobRunner[], env = {}) {
  const rig = await startRig();
  await rig.join(runners, { ...model.env, ...env });
  const { customer, pool } = rig;
  const ask = async () =>
    (
      await customer.ask(
        customer.request("tool-selector", [
          ["p", pool.pubkey],
          ["i", "Do it"],
        ]),
      )
    ).content;
  return { ...rig, ask };
}

test("offers the model this pool's tools but not itself, and answers from their results", async () => {
  const model = await MockModel.start(calling("shout", "hi"), resultsIn);
  const { ask, customer } = await open(model, [
    new ToolSelectorRunner(),
    toolNamed("shout", (text) => text.toUpperCase()),
    toolNamed("another selector", String, { id: "tool-selector" }),
    toolNamed("no tool", String, { tags: [] }),
  ]);
  const unaddressed = await customer.publish(customer.request("tool-selector", [["i", "Anyone?"]]));
  expect(await ask()).toBe('[{"result":"HI"}]');
  expect(model.requests[0]?.tools).toMatchObject([
    { function: { name: "shout", description: "Does shout", parameters: { type: "object", required: ["text"] } } },
  ]);
  expect(customer.answers(unaddressed)).toEqual([]);
});

test("tells the model of a failure and of a cut result, and stops at its number of calls", async () => {
  const run = vi.fn((text: string) => {
    if (text === "fail") throw new JobError("No luck.");
    return text.repeat(200);
  });
  const model = await MockModel.start(calling("try", undefined, "fail"), calling("try", "a", "b"), resultsIn);
  const runners = [new ToolSelectorRunner({ calls: 3 }), toolNamed("try", run)];
  const { ask } = await open(model, runners, { MODEL_MAX_INPUT: "300" });
  expect(JSON.parse(await ask())).toEqual([
    { error: expect.stringContaining('"text"') },
    { error: expect.stringContaining("No luck.") },
    { result: "a".repeat(100), truncated: true },
    { error: expect.stringContaining("No calls are left") },
  ]);
  expect(run.mock.calls).toEqual([["fail"], ["a"]]);
  expect(model.requests.at(-1)?.tools).toBeUndefined();
});

test("calls another provider's tool only if the operator names that provider", async () => {
  const model = await MockModel.start();
  const { ask, join, relay, connector } = await open(model, [toolNamed("own", String)]);
  const others = [];
  for (const name of ["named", "unnamed"]) {
    const other = await startRig({ env: { NOSTR_RELAYS: relay.url } });
    await other.join([toolNamed(name, () => `From ${name}`)]);
    others.push(other.pool.pubkey);
  }
  await expect.poll(async () => (await connector().discoverNodes({}, {})).nodes.length).toBe(3);

  await join([new ToolSelectorRunner({ providers: others.slice(0, 1) })], model.env);
  model.reply(calling("named", "hi"), resultsIn);
  expect(await ask()).toBe('[{"result":"From named"}]');
  expect(namesIn(model.requests[0])).toEqual(["named", "own"]);
});

test("asks no model when there is no tool", async () => {
  const model = await MockModel.start();
  const { ask } = await open(model, [new ToolSelectorRunner()]);
  expect([await ask(), model.requests]).toEqual([expect.stringContaining("no tools"), []]);
});

test.each([
  [undefined, 0],
  [15_000, 10_000],
])("with a budget of %s, two calls of a paid tool cost %i msats", async (budget, spent) => {
  const model = await MockModel.start({ calls: [1, 2].map(() => ({ name: "paid", input: {} })) }, resultsIn);
  const { join, nwc, bank, customer, pool } = await openShop();
  await join([defineRunner({ name: "paid", meta: { tags: ["tool"] }, price: 10_000, run: () => "goods" })], nwc());
  await join([new ToolSelectorRunner({ budget })], { ...model.env, ...nwc("buyer") });
  const { content } = await customer.ask(
    customer.request("tool-selector", [
      ["p", pool.pubkey],
      ["i", "Buy"],
    ]),
  );
  expect(content).toMatch(/"error":".*budget/);
  expect([content.includes("goods"), bank.balance("shop")]).toEqual([spent > 0, spent]);
});
