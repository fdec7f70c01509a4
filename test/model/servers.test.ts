import { generateText } from "ai";
import { expect, onTestFinished, test } from "vitest";
import { SearchRunner, TextGenerationRunner, ToolSelectorRunner } from "../../runners/index.js";
import { ActingAgent, ModelPlanner } from "../../src/agent/index.js";
import { Client } from "../../src/client/index.js";
import { defineRunner, type JobRunner } from "../../src/index.js";
import { endpointModel } from "../../src/model/chat-model.js";
import { runRunner } from "../../src/testing/index.js";
import { openScene } from "../agent/rig.js";
import { serve } from "../runners/rig.js";
import { MockModel, type ModelRequest, type Reply } from "../support/mock-model.js";
import { SERVERS } from "../support/model-servers.js";
import { scratchDir } from "../support/rig.js";

async function server(name: keyof typeof SERVERS, ...script: Parameters<MockModel["reply"]>) {
  const model = Object.assign(await MockModel.start(...script), { dialect: SERVERS[name] });
  const env = { ...model.env, MODEL_EMBEDDING_NAME: "embed", DATA_DIR: scratchDir() };
  return {
    model,
    generate: (input: object) => runRunner(new TextGenerationRunner(), input, { env }),
    search: (query: string, texts: string[]) => runRunner(new SearchRunner(), { query, texts, k: 1 }, { env }),
    select: (others: JobRunner[]) => runRunner(new ToolSelectorRunner({ calls: 1 }), { query: "Go" }, { env, others }),
  };
}

const tool = (name: string, socket: object) =>
  defineRunner({ name, meta: { tags: ["tool"] }, sockets: { in: { value: socket } }, run: () => "done" });

test("OpenAI's reasoning models get the token limit under their name, and no parameter that they refuse", async () => {
  const { model, generate } = await server("openai");
  expect(await generate({ prompt: "Hi", top_k: 5, temperature: 0.2, top_p: 0.5 })).toMatchObject({ result: "Hi" });
  expect(model.requests.at(-1)).toMatchObject({ max_completion_tokens: 1024, top_p: 0.5 });

  // The next job needs one request, and keeps its own temperature.
  model.requests.length = 0;
  await generate({ prompt: "Hi", temperature: 1 });
  expect(model.requests).toMatchObject([{ max_completion_tokens: 1024, temperature: 1 }]);
});

test("the model of an agent or a planner adapts too", async () => {
  const { model } = await server("openai", "<think>Hm.</think>Hello");
  const call = { model: endpointModel(model.env) ?? "", prompt: "Hi", maxOutputTokens: 9 };
  expect((await generateText(call)).text).toBe("Hello");
});

test("Ollama gets max_tokens", async () => {
  const { model, generate } = await server("ollama");
  await generate({ prompt: "Hi" });
  expect(model.requests).toMatchObject([{ max_tokens: 1024 }]);
});

test.each<[Reply, object]>([
  [{ reasoning: "Let me see", cutShort: true }, { error: expect.stringContaining("on thinking") }],
  [{ text: "<think> Let me see", cutShort: true }, { error: expect.stringContaining("on thinking") }],
  [{ text: " " }, { error: "The model gave no answer." }],
  [{ reasoning: "Let me see", text: "Four" }, { result: "Four" }],
  [{ text: "\n<think> Let me see </think>\n\nFour it is" }, { result: "Four it is" }],
  [{ text: "<" }, { result: "<" }],
  [{ text: "Write <think> and </think>" }, { result: "Write <think> and </think>" }],
])("a model that answers %j gives %j, and no feedback shows its thinking", async (reply, outcome) => {
  const run = await (await server("ollama", reply)).generate({ prompt: "2 + 2?" });
  expect(run).toMatchObject(outcome);
  expect(JSON.stringify(run.feedback)).not.toContain("Let");
});

test.for([{}, { max_tokens: 5000 }])("an answer that the provider's limit cut short says so: %j", async (params) => {
  const run = await (await server("ollama", { text: "One two", cutShort: true })).generate({
    prompt: "Count",
    ...params,
  });
  expect(run.result).toMatch(/^One two\n\n.*cut short at the limit of 1024 tokens/);
});

test("a client hears that its own limit cut the answer short before it gets the answer", async () => {
  const { model } = await server("ollama", { text: "One two", cutShort: true });
  const { relay } = await serve([new TextGenerationRunner()], model.env);
  const client = new Client({ relays: [relay.url] });
  onTestFinished(() => client.close());
  const job = await client.call(await client.find("text-generation"), { prompt: "Count", max_tokens: 2 });
  const heard = [];
  for await (const { text } of job.feedback()) heard.push(text);
  expect(heard).toContainEqual(expect.stringContaining("cut short"));
  expect((await job.result()).content).toBe("One two");
});

test("an agent says that its answer was cut short", async () => {
  const { model } = await server("ollama", { text: "One two", cutShort: true });
  const { open, owner, us } = await openScene();
  new ActingAgent(await open({ env: model.env }), {}).start();
  owner.dm(us, "Count");
  await owner.received(/^One two\n\n.*cut short/);
});

test("a planner keeps to its limit of tokens, and says when that cut its plan short", async () => {
  const { model } = await server("ollama", { text: '{ "amountIn": 1', cutShort: true });
  const planner = new ModelPlanner(endpointModel(model.env), { maxTokens: 7 });
  const swap = { assetIn: "A", assetOut: "B" };
  await expect(planner.plan(swap, 5n, { reports: [] })).rejects.toThrow("cut short at the limit of 7 tokens");
  expect(model.requests).toMatchObject([{ max_tokens: 7 }]);
});

test.each([
  [700, { result: "Read" }],
  [760, { error: expect.stringContaining("only 4096 tokens") }],
  [1400, { error: expect.stringContaining("only 4096 tokens") }],
])("a prompt of %i sentences in Ollama's default context gives %j", async (count, outcome) => {
  const { generate } = await server("ollama", "Read");
  expect(await generate({ prompt: "The cat sat on a mat. ".repeat(count) })).toMatchObject(outcome);
});

test("a model that ignores tool_choice is offered no tools in the last step", async () => {
  const callIfItCan = ({ tools }: ModelRequest) => (tools ? { calls: [{ name: "good", input: {} }] } : "Answer");
  const { select } = await server("ollama", callIfItCan, callIfItCan);
  expect(await select([tool("good", { type: "string" })])).toMatchObject({ result: "Answer" });
});

test("a tool whose schema the server refuses is left out", async () => {
  const { model, select } = await server("openai", "Answer");
  const tools = [tool("bad", { type: "array" }), tool("good", { type: "string" })];
  expect(await select(tools)).toMatchObject({ result: "Answer" });
  expect(model.requests.at(-1)?.tools).toMatchObject([{ function: { name: "good" } }]);
});

test.each([
  ["ollama", { type: ["string", "null"] }],
  ["llama.cpp", { not: { type: "string" } }],
] as const)("tools are left out that %s refuses without naming them", async (name, socket) => {
  const answer = ({ tools = [] }: ModelRequest) => tools.map((one) => one.function.name).join();
  const { model, select } = await server(name, ...Array(4).fill(answer));
  const tools = () => [tool("bad", socket), tool("good", { type: "string" }), tool("worse", socket)];
  expect(await select(tools())).toMatchObject({ result: "good" });

  // The next job tries no tool by itself again.
  model.requests.length = 0;
  expect(await select(tools())).toMatchObject({ result: "good" });
  expect(model.requests).toHaveLength(2);
});

test("a job fails if the model can use no tool at all", async () => {
  const { model, select } = await server("ollama");
  model.dialect = { refuse: ({ tools }) => tools && [400, { error: { message: "mock does not support tools" } }] };
  expect(await select([tool("good", { type: "string" })])).toMatchObject({ error: expect.stringContaining("400") });
});

test("Gemini embeds 150 passages", async () => {
  const { result = "" } = await (await server("gemini")).search("zzz", [...Array(149).fill("abc"), "zzzy"]);
  expect(JSON.parse(result)).toMatchObject([{ source: 149 }]);
});

test("llama.cpp embeds a passage of over 512 tokens", async () => {
  const { result = "" } = await (await server("llama.cpp")).search("zzz", ["abcz", `${"港".repeat(900)}zzz`]);
  expect(JSON.parse(result)).toMatchObject([{ source: 1 }]);
});
