/** @jsxImportSource openagents-node/agent */
import { expect, test } from "vitest";
import { z } from "zod";
import { ActingAgent, Action, Agent, BUILT_IN_ACTIONS } from "../../src/agent/index.js";
import { MockModel } from "../support/mock-model.js";
import { drain, openScene } from "./rig.js";

const call = (name: string, input: unknown = {}) => ({ calls: [{ name, input }] });

async function openWithModel(...script: Parameters<typeof MockModel.start>) {
  const [scene, model] = [await openScene(), await MockModel.start(...script)];
  const start = () => scene.open({ env: model.env, channels: [{ id: "a" }, { id: "b" }] });
  const prompt = () => model.requests.at(-1)?.messages.at(-1)?.content ?? "";
  return { ...scene, model, start, prompt, runtime: await start() };
}

test("JSX gives plain objects, through components, fragments, lists and conditions", () => {
  const Moves = () => (
    <>
      {["up", "down"].map((type) => (
        <Action key={type} type={type} />
      ))}
    </>
  );
  expect(
    <Agent name="A">
      <Moves />
      {false}
      <Action type="wave" risk="safe" />
    </Agent>,
  ).toEqual({
    name: "A",
    actions: [{ type: "up" }, { type: "down" }, { type: "wave", risk: "safe" }],
  });
});

test("the model is offered chat and the declared actions, with their schemas and examples", async () => {
  const { runtime, model } = await openWithModel("[SKIP]");
  const add = Action({ type: "add", description: "Adds", schema: z.object({ n: z.number() }), examples: [{ n: 1 }] });
  const agent = new ActingAgent(runtime, { name: "Ada", actions: [add, BUILT_IN_ACTIONS.follow_agent] });
  expect(await agent.think()).toBeUndefined();
  expect(model.requests[0]?.messages[0]?.content).toContain("You are Ada");
  expect(model.requests[0]?.tools?.map((tool) => tool.function)).toMatchObject([
    { name: "chat" },
    { name: "add", description: 'Adds\nExample: {"n":1}', parameters: { properties: { n: { type: "number" } } } },
    { name: "follow_agent", parameters: { properties: { address: { type: "string" } } } },
  ]);
});

test("an action with no handler is logged to the history and sent to every channel", async () => {
  const { runtime, published } = await openWithModel(call("wave", { at: "all" }));
  await new ActingAgent(
    runtime,
    <Agent>
      <Action type="wave" />
    </Agent>,
  ).think();
  expect(
    published(9)
      .map(({ tags, content }) => `${tags[0]?.[1]} ${content}`)
      .sort(),
  ).toEqual(['a /wave {"at":"all"}', 'b /wave {"at":"all"}']);
  expect(await runtime.store.history.of("channels")).toHaveLength(1);
});

test("in a private conversation it goes to that person alone", async () => {
  const { runtime, published, stranger, us } = await openWithModel(call("wave"));
  new ActingAgent(runtime, { actions: [{ type: "wave" }] }).start();
  stranger.dm(us, "Hello");
  await stranger.received(/^\/wave/);
  await drain(runtime);
  expect(published(9)).toEqual([]);
});

test("a handler's answer stays private when it comes from a queue of the program's own", async () => {
  const { runtime, published, stranger, us } = await openWithModel(call("later"), "In confidence");
  const queue: (() => Promise<unknown>)[] = [];
  const later = Action({
    type: "later",
    handler: ({ data, commit }) => void queue.push(() => data.agent.monologue("Answer"), commit),
  });
  new ActingAgent(runtime, { actions: [later] }).start();
  stranger.dm(us, "Hello");
  await expect.poll(() => queue).toHaveLength(2);
  for (const task of queue) await task();
  expect([stranger.inbox().sort(), published(9)]).toEqual([["/later {}", "In confidence"], []]);
});

test("a model that skips in other words says nothing", async () => {
  const { runtime, published } = await openWithModel("[skip] Nothing to add.");
  expect([await new ActingAgent(runtime, {}).think(), published(9)]).toEqual([undefined, []]);
});

test("a handler gets checked arguments, and commits or discards", async () => {
  const { runtime, published } = await openWithModel(
    call("roll", { sides: "six" }),
    call("roll", { sides: 1 }),
    call("roll"),
  );
  const seen: number[] = [];
  const agent = new ActingAgent(runtime, () => (
    <Agent>
      <Action
        type="roll"
        schema={z.object({ sides: z.int().default(6) })}
        handler={async ({ data, commit }) => {
          seen.push(data.message.args.sides);
          if (data.message.args.sides > 1) await commit();
        }}
      />
    </Agent>
  ));
  expect(await agent.think()).toMatchObject({ status: "refused", reason: expect.stringContaining("sides") });
  await agent.think();
  expect(published(9)).toEqual([]);
  await agent.think();
  expect([seen, published(9)[0]?.content]).toEqual([[1, 6], '/roll {"sides":6}']);
});

test("a model that keeps acting is stopped, and is not told why a stranger's action failed", async () => {
  const { runtime, model, prompt, stranger, us } = await openWithModel(...Array(9).fill(call("look")));
  const handler = () => Promise.reject(new Error("The password is wrong"));
  new ActingAgent(runtime, { actions: [{ type: "look", handler }] }).start();
  stranger.dm(us, "Look");
  await expect.poll(() => model.requests.length).toBeGreaterThan(0);
  await drain(runtime);
  expect(model.requests).toHaveLength(4);
  expect(prompt()).toContain("It failed");
  expect(prompt()).not.toContain("password");
});

test("the history outlives a restart, and is bounded in the prompt", async () => {
  const { runtime, start, prompt } = await openWithModel("[SKIP]", "[SKIP]");
  for (let n = 1; n <= 30; n++) await runtime.lifecycle.services.driver.addAction({ type: "note", args: { n } });
  await runtime.disconnect();
  const again = await start();
  const agent = new ActingAgent(again, {});
  await agent.think();
  expect(
    prompt()
      .match(/(?<="n":)\d+/g)
      ?.map(Number),
  ).toEqual(Array.from({ length: 20 }, (_, index) => index + 11));
  for (let n = 0; n < 10; n++)
    await again.lifecycle.services.driver.addAction({ type: "note", args: { text: "x".repeat(50_000) } });
  await agent.think();
  expect(prompt().length).toBeGreaterThan(4000);
  expect(prompt().length).toBeLessThan(17_000);
});

test.for([
  [{ actions: [{ type: "two words" }] }, /type must be/],
  [{ actions: [{ type: "a" }, { type: "a" }] }, /declared twice/],
  [{ actions: [{ type: "vote" }] }, /already/],
  [{ actions: [{ type: "a", risk: "Dangerous" }] }, /risk of a must be/],
  [{ actions: [{ type: "a", schema: z.string() }] }, /must be a z.object/],
  [{}, /no model/],
])("a definition that cannot work is refused: %#", async ([definition, error]) => {
  const runtime = await (await openScene()).open();
  expect(() => new ActingAgent(runtime, definition as object)).toThrow(error as RegExp);
});
