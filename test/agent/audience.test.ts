import { EventEmitter } from "node:events";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { ActingAgent, AutonomousAgent, SocialTools } from "../../src/agent/index.js";
import { Client, secretKeySigner } from "../../src/client/index.js";
import { scriptedModel } from "../../src/testing/index.js";
import { drain, openScene, until } from "./rig.js";

const channels = [{ id: "public" }];

function delegate({ relay, us }, from, type, args) {
  const client = new Client({ relays: [relay.url], signer: secretKeySigner(from.secretKey) });
  onTestFinished(() => client.close());
  const request = { provider: us, kind: 5003, params: { "run-on": type }, inputs: [JSON.stringify(args)] };
  return client.request(request, { encrypt: true }).then((job) => job.result());
}

test("however private work starts and is carried over, only its sender or the owner hears it", async () => {
  const scene = await openScene();
  const { owner, stranger, person, us, published } = scene;
  const [friend, bystander] = [person(), person()];
  const runtime = await scene.open({ channels, allowed: [friend.pubkey], policy: { turnsPerConversation: 999 } });
  const emitter = new EventEmitter().on("task", (task) => task());
  const queue = [];
  const worker = setInterval(() => queue.shift()?.(), 5);
  onTestFinished(() => clearInterval(worker));
  // Each carrier is given the rest of the work, and returns what its handler awaits.
  const leftOver = [];
  const carriers = {
    awaited: (work) => work(),
    timer: (work) => void setTimeout(work, 1),
    emitter: (work) => void emitter.emit("task", work),
    queue: (work) => void queue.push(work),
    async "left over from a channel"(work) {
      leftOver.push(work);
      bystander.publish(9, [["h", "public"]], crypto.randomUUID());
    },
    "left over from another's message"(work) {
      leftOver.push(work);
      bystander.dm(us, crypto.randomUUID());
    },
  };
  const said = new Set();
  function carry({ text, steps: [step, ...steps] }) {
    if (step) return carriers[step](() => carry({ text, steps }));
    return runtime.perform("note", { text }).then(() => void said.add(text));
  }
  runtime.declare({ type: "note" });
  runtime.declare({ type: "carry", handler: ({ data }) => carry(data.message.args) });
  new AutonomousAgent(runtime, {
    responseCooldown: 0,
    onSignal({ senderAddress, messagePreview }) {
      if (senderAddress !== bystander.pubkey) return carry(JSON.parse(messagePreview));
      setTimeout(leftOver.shift(), 1);
    },
  }).start();
  const starts = {
    "stranger's message": (work) => stranger.dm(us, JSON.stringify(work)),
    "owner's message": (work) => owner.dm(us, JSON.stringify(work)),
    "owner's request": (work) => delegate(scene, owner, "carry", work),
    "friend's request": (work) => delegate(scene, friend, "carry", work),
    "owner's program": carry,
  };
  const oneOf = (choices) => fc.constantFrom(...Object.keys(choices));
  let count = 0;
  await fc.assert(
    fc.asyncProperty(oneOf(starts), fc.array(oneOf(carriers), { maxLength: 3 }), async (start, steps) => {
      const text = `${start} ${++count}`;
      await starts[start]({ text, steps });
      await until(() => said.has(text)).toBe(true);
      expect([published(9), bystander.inbox()]).toEqual([[], []]);
    }),
    { seed: 1, numRuns: 25, endOnFailure: true },
  );
  expect(stranger.inbox().join()).not.toMatch(/owner|friend/);
  expect(friend.inbox().join()).not.toMatch(/owner|stranger/);
  expect([owner, stranger, friend].flatMap((one) => one.inbox())).toHaveLength(count);
});

test.for(["onSignal", "an action's handler"])(
  "a queue that starts a task inside another's running handler does not change its audience: %s",
  async (place) => {
    const { open, owner, stranger, us, published } = await openScene();
    const runtime = await open({ channels });
    const queue = [];
    async function answer(own, text) {
      if (text !== "Run the queue") return new Promise((done) => queue.push(() => tell(own, text).then(done)));
      for (const task of queue) await task();
      await own.policy.because({ trusted: true, room: "channels" }, () => own.perform("chat", { text: "Done" }));
    }
    const tell = (own, text) => own.perform("chat", { text }).then(() => own.rooms.say(text));
    runtime.declare({ type: "answer", handler: (event) => answer(event.runtime, event.data.message.args.text) });
    const onSignal = ({ messagePreview: text }, own) =>
      place === "onSignal" ? answer(own, text) : own.perform("answer", { text });
    new AutonomousAgent(runtime, { onSignal }).start();
    owner.dm(us, "door code 4711");
    await until(() => queue).toHaveLength(1);
    stranger.dm(us, "Run the queue");
    await until(() => published(9)).toMatchObject([{ content: "Done" }]);
    expect([stranger.inbox(), new Set(owner.inbox())]).toEqual([[], new Set(["door code 4711"])]);
  },
);

test.for(["onSignal", "generateResponse", "onAction", "an action's handler", "the model"])(
  "a queued task with the enclosing runtime reaches only the owner, when the queue is run by %s",
  async (place) => {
    const scene = await openScene();
    const { owner, stranger, us } = scene;
    const runtime = await scene.open({ allowed: place === "onAction" ? [stranger.pubkey] : [] });
    const task = () => runtime.perform("chat", { text: "door code 4711" });
    const runQueue = () => task().then(() => undefined);
    const script = scriptedModel([{ type: "run" }]);
    const doGenerate = (call) => runQueue().then(() => script.doGenerate(call));
    if (place === "the model") new ActingAgent(runtime, { model: { ...script, doGenerate } }).start();
    else if (place !== "an action's handler") new AutonomousAgent(runtime, { [place]: runQueue }).start();
    else new ActingAgent(runtime, { model: script, actions: [{ type: "run", handler: runQueue }] }).start();
    if (place === "onAction") delegate(scene, stranger, "run", {}).catch(() => {});
    else stranger.dm(us, "Run the queue");
    await until(() => [...owner.inbox(), ...stranger.inbox()]).toContain("door code 4711");
    expect(stranger.inbox()).toEqual([]);
  },
);

test("a stranger's queued task does not get the owner's trust, nor the history of the program's own work", async () => {
  const { open, owner, stranger, us } = await openScene();
  const runtime = await open({ policy: { preapproved: ["wipe"] } });
  const model = scriptedModel();
  const agent = new ActingAgent(runtime, { model, actions: [{ type: "wipe", risk: "dangerous", handler() {} }] });
  const [queue, statuses] = [[], []];
  async function onSignal({ signalType }, own) {
    if (signalType !== "directive") return agent.think().then(() => queue.push(() => runtime.perform("wipe")));
    statuses.push((await queue[0]()).status, (await own.perform("wipe")).status);
  }
  new AutonomousAgent(runtime, { onSignal }).start();
  await runtime.perform("chat", { text: "door code 4711" });
  stranger.dm(us, "Wipe");
  await until(() => queue).toHaveLength(1);
  owner.dm(us, "Hello");
  await until(() => statuses).toEqual(["waiting", "done"]);
  expect(model.prompts).toEqual([expect.not.stringContaining("4711")]);
});

test("a summary of the inbox goes to the owner, and to the channels only what the program sends there", async () => {
  const { open, owner, stranger, us, published } = await openScene();
  stranger.dm(us, "door code 4711");
  const runtime = await open({ channels });
  const echo = (prompt) => prompt;
  const model = scriptedModel([{ type: "check_social_inbox" }], echo, [{ type: "check_social_inbox" }], echo);
  const agent = new ActingAgent(runtime, { model, actions: new SocialTools(runtime).actions });
  await agent.think("Check your inbox.");
  await agent.monologue("Summarise it.");
  expect([owner.inbox().join(), published(9)]).toEqual([expect.stringContaining("4711"), []]);
  await runtime.policy.because({ trusted: true, room: "channels" }, async () => {
    expect(await agent.think()).toMatchObject({ status: "failed" });
    await agent.monologue("Say it all.");
  });
  expect(published(9).map(({ content }) => content.includes("4711"))).toEqual([false]);
});

test("an allowed key cannot read the inbox", async () => {
  const scene = await openScene();
  const runtime = await scene.open({ allowed: [scene.stranger.pubkey] });
  new SocialTools(runtime);
  new AutonomousAgent(runtime).start();
  scene.owner.dm(scene.us, "door code 4711");
  await expect(delegate(scene, scene.stranger, "check_social_inbox", {})).rejects.toThrow("only for the owner");
  expect((await delegate(scene, scene.owner, "check_social_inbox", {})).content).toContain("4711");
  await drain(runtime);
});
