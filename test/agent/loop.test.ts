import { createRumor, createSeal, createWrap } from "nostr-tools/nip59";
import { describe, expect, test } from "vitest";
import { AgentRuntime, AutonomousAgent } from "../../src/agent/index.js";
import { DAY, HOUR, MINUTE, systemClock } from "../../src/base/clock.js";
import { drain, listen, now, openScene, type Person, until } from "./rig.js";

const ahead = (offset: number) => ({ ...systemClock, now: () => Date.now() + offset });
/** A clock on which every timer with the given delay fires almost at once. */
const skipping = (wait: number) => ({
  ...systemClock,
  after: (delay: number, task: () => void) => systemClock.after(delay === wait ? 200 : delay, task),
});
const DEV = { channels: [{ id: "dev" }] };

function answering(runtime: AgentRuntime, answer: (prompt: string) => string | null) {
  const prompts: string[] = [];
  new AutonomousAgent(runtime, {
    generateResponse: (prompt) => answer(prompts[prompts.push(prompt) - 1] ?? ""),
  }).start();
  return prompts;
}

describe("across a restart", () => {
  test("messages that came meanwhile are handled once and in order, however their wraps are dated", async () => {
    const { open, stranger, person, relay, us } = await openScene();
    await (await open()).disconnect();
    const send = (content: string, created_at: number, wrapAge: number) => {
      const rumor = createRumor({ kind: 14, tags: [["p", us]], content, created_at }, stranger.secretKey);
      const seal = JSON.stringify(createSeal(rumor, stranger.secretKey, us));
      const wrapper = person();
      wrapper.publish(1059, [["p", us]], wrapper.identity.encrypt(us, seal, "nip44"), now() - wrapAge);
    };
    const time = now();
    send("first", time - 2, 0);
    send("second", time - 1, 2 * 86_400);
    send("second", time - 1, 60);
    relay.faults.auth = "required";
    const heard: unknown[] = [];
    for (let start = 0; start < 2; start++) {
      const runtime = await open();
      const signals = listen(runtime);
      await drain(runtime);
      heard.push(signals.map(({ messagePreview }) => messagePreview));
    }
    expect(heard).toEqual([["first", "second"], []]);
  });

  test("a signal that was stored but not handled is handled, though the relay has lost it", async () => {
    const { open, stranger, us } = await openScene();
    stranger.dm(us, "Kept");
    await (await open()).disconnect();
    const empty = await openScene();
    const runtime = await open({ relays: [empty.relay.url] });
    const signals = listen(runtime);
    await drain(runtime);
    expect(signals).toMatchObject([{ messagePreview: "Kept" }]);
  });

  test("a channel's cooldown holds for 120 s, in that channel alone", async () => {
    const { open, stranger, published } = await openScene();
    async function round(offset: number, ...messages: [string, string][]) {
      for (const [channel, text] of messages) stranger.publish(9, [["h", channel]], text);
      const runtime = await open({ channels: [{ id: "dev" }, { id: "art" }], clock: ahead(offset) });
      const prompts = answering(runtime, () => `Reply at ${offset}`);
      await drain(runtime);
      return prompts;
    }
    expect(await round(0, ["dev", "One"])).toHaveLength(1);
    expect(await round(30_000, ["dev", "Two"], ["art", "Paint"])).toEqual([expect.stringContaining("Paint")]);
    expect(await round(121_000, ["dev", "Three"])).toEqual([
      expect.stringMatching(/One.*Reply at 0.*Two.*New message.*Three/s),
    ]);
    expect(published(9)).toHaveLength(3);
  });

  test("an event that no relay had taken is sent", async () => {
    const { open, relay, published } = await openScene();
    relay.faults.refuseEvent = () => "rate-limited: slow down";
    const runtime = await open({ clock: skipping(5000) });
    await runtime.perform("create_post", { content: "Late" });
    await runtime.disconnect();
    expect(published(1)).toEqual([]);
    relay.faults = {};
    await open();
    await until(() => published(1)).toMatchObject([{ content: "Late" }]);
  });
});

test("a message whose inner author did not sign the seal is dropped", async () => {
  const { open, stranger, owner, relay, us } = await openScene();
  const rumor = createRumor({ kind: 14, tags: [["p", us]], content: "As your owner" }, owner.secretKey);
  relay.add(createWrap(createSeal(rumor, stranger.secretKey, us), us));
  const runtime = await open();
  const signals = listen(runtime);
  await drain(runtime);
  expect(signals).toEqual([]);
});

test("a handler that throws or hangs stops nothing else, and a stopped agent's signals wait", async () => {
  const { open, stranger, person, us, lines } = await openScene();
  const runtime = await open();
  const heard: unknown[] = [];
  let release = () => {};
  const agent = new AutonomousAgent(runtime, {
    async onSignal({ messagePreview: text }) {
      heard.push(text);
      if (text === "throw") throw new Error("Broken");
      if (text === "hang") await new Promise<void>((resolve) => (release = resolve));
    },
  });
  agent.start();
  for (const [from, text] of [
    [person(), "hang"],
    [stranger, "throw"],
    [stranger, "next"],
  ] as [Person, string][]) {
    from.dm(us, text);
    await until(() => heard).toContain(text);
  }
  release();
  expect(lines.join()).toContain("dm_received was not handled: Broken");
  agent.stop();
  stranger.dm(us, "later");
  await until(() => runtime.store.queue.rooms()).toHaveLength(1);
  expect(heard).not.toContain("later");
  agent.start();
  await until(() => heard).toContain("later");
});

test("a message that comes while the relay has forgotten the subscription is found, though dated two days back", async () => {
  const { open, stranger, person, relay, us } = await openScene();
  let offset = 0;
  const probes: (() => void)[] = [];
  const clock = {
    ...systemClock,
    now: () => Date.now() + offset,
    monotonic: () => performance.now() + offset,
    after(delay: number, task: () => void) {
      if (delay === 30_000) probes.push(task);
      return systemClock.after(delay, task);
    },
  };
  const signals = listen(await open({ clock }));
  relay.forgetSubscriptions();
  const rumor = createRumor({ kind: 14, tags: [["p", us]], content: "Missed" }, stranger.secretKey);
  const [seal, wrapper] = [JSON.stringify(createSeal(rumor, stranger.secretKey, us)), person()];
  wrapper.publish(1059, [["p", us]], wrapper.identity.encrypt(us, seal, "nip44"), now() - 2 * 86_400);
  offset = 4 * MINUTE;
  for (const probe of probes.splice(0)) probe();
  await until(() => signals).toMatchObject([{ messagePreview: "Missed" }]);
});

test("an answer that is written while the relay does not answer is sent later", async () => {
  const { open, stranger, relay, us } = await openScene();
  stranger.dm(us, "Hello");
  await (await open()).disconnect();
  relay.faults.hung = true;
  const runtime = await open({ clock: skipping(5000) });
  answering(runtime, () => "Late");
  await drain(runtime);
  relay.faults = {};
  await open();
  await stranger.received(/^Late$/);
});

describe("a signal whose handling is interrupted", () => {
  const never = () => new Promise<never>(() => {});

  /** Starts an agent on one message, and ends its runtime as soon as the handler has been called or the signal has been dropped. */
  async function openCrashes() {
    const scene = await openScene();
    scene.stranger.dm(scene.us, "Hello");
    async function crash(mode: "onSignal" | "generateResponse", first = (_: AgentRuntime): unknown => {}) {
      const runtime = await scene.open({ clock: skipping(30_000) });
      let reached = false;
      async function hang() {
        await first(runtime);
        reached = true;
        return never();
      }
      new AutonomousAgent(runtime, { [mode]: hang }).start();
      const passedOver = () => scene.lines.join().includes("was not handled");
      await until(() => reached || passedOver()).toBe(true);
      await runtime.disconnect();
      return reached;
    }
    async function recover() {
      const runtime = await scene.open();
      const prompts = answering(runtime, () => "Hi");
      await drain(runtime);
      return prompts;
    }
    return { ...scene, crash, recover };
  }

  test("is answered after the restart, once, if the model had not acted", async () => {
    const { crash, recover, stranger } = await openCrashes();
    await crash("generateResponse");
    expect((await recover()).map((prompt) => prompt.match(/Hello/g))).toEqual([["Hello"]]);
    expect([await recover(), stranger.inbox()]).toEqual([[], ["Hi"]]);
  });

  test("is not handled again once an action has begun", async () => {
    const { crash, recover, lines } = await openCrashes();
    await crash("generateResponse", (runtime) => runtime.perform("create_post", { content: "Once" }));
    expect(await recover()).toEqual([]);
    expect(lines.join()).toContain("cut short after an action had begun");
  });

  test("is not handled again after onSignal, which may have done anything", async () => {
    const { crash, recover } = await openCrashes();
    await crash("onSignal");
    expect(await recover()).toEqual([]);
  });

  test("is given up after three tries", async () => {
    const { crash } = await openCrashes();
    const reached = [];
    for (let start = 0; start < 4; start++) reached.push(await crash("generateResponse"));
    expect(reached).toEqual([true, true, true, false]);
  });
});

test("work that outlives the runtime gets an error", async () => {
  const runtime = await (await openScene()).open();
  const { store } = runtime;
  await runtime.disconnect();
  await expect(store.values.set("late", 1)).rejects.toThrow("closed");
  await expect(runtime.perform("chat", { text: "Late" })).rejects.toThrow("not connected");
});

describe("limits", () => {
  test("are on by default", async () => {
    expect((await (await openScene()).open()).settings.policy).toEqual({
      msatsPerDay: 0,
      strangersMaySpend: false,
      trustResults: false,
      preapproved: [],
      turnsPerConversation: 20,
      signalsPerHour: 120,
      modelCallsPerDay: 500,
      actionsPerHour: 240,
    });
  });

  test("two agents stop talking to each other", async () => {
    const { open, person, lines } = await openScene();
    const policy = { turnsPerConversation: 3 };
    const one = await open({ policy });
    const other = await open({ policy, privateKey: Buffer.from(person().secretKey).toString("hex") });
    let count = 0;
    const prompts = [one, other].map((runtime) => answering(runtime, () => `Message ${count++}`));
    await one.inbox.send({ to: other.pubkey, content: "Hello" });
    await until(() => lines.join()).toContain("policy.turnsPerConversation is reached");
    await Promise.all([drain(one), drain(other)]);
    expect(prompts.map(({ length }) => length)).toEqual([3, 3]);
  });

  test("a flood from new keys is cut off, also after a restart, and the owner is still answered", async () => {
    const { open, person, owner, us } = await openScene();
    async function flood(count: number, offset: number) {
      for (let n = 0; n < count; n++) person().publish(9, [["h", "dev"]], `Flood ${n}`);
      owner.dm(us, `Still there at ${count}?`);
      const runtime = await open({ ...DEV, policy: { signalsPerHour: 10 }, clock: ahead(offset) });
      const prompts = answering(runtime, () => "[SKIP]");
      await drain(runtime);
      return prompts.length;
    }
    expect([await flood(15, 0), await flood(5, 0), await flood(6, HOUR + 1)]).toEqual([11, 1, 7]);
  });

  test("two agents that trust each other stop too, until there is a pause", async () => {
    const { open, owner } = await openScene();
    let offset = 0;
    const { policy } = (await open({ clock: { ...systemClock, now: () => Date.now() + offset } })).lifecycle.services;
    const turn = () => policy.countSignal({ signalType: "directive", senderAddress: owner.pubkey, room: "dm:owner" });
    const limits = await Promise.all(Array.from({ length: 201 }, turn));
    offset = 5 * MINUTE;
    expect([limits.findIndex(Boolean), await turn()]).toEqual([200, undefined]);
  });

  test("a busy channel blocks no direct message, and a dropped one is not stored", async () => {
    const { open, stranger, person, us } = await openScene();
    const runtime = await open({ ...DEV, policy: { signalsPerHour: 1, turnsPerConversation: 1 } });
    const signals = listen(runtime);
    stranger.publish(9, [["h", "dev"]], "In public");
    await until(() => signals).toHaveLength(1);
    stranger.dm(us, "In private");
    await until(() => signals).toHaveLength(2);
    await drain(runtime);
    const late = person();
    late.dm(us, "Too many");
    const again = await open({ policy: { signalsPerHour: 1 } });
    const more = listen(again);
    await until(() => again.store.queue.rooms()).toEqual([]);
    expect([more, await again.store.history.of(`dm:${late.pubkey}`)]).toEqual([[], []]);
  });

  test("a limited number of strangers' signals wait in one kind of room, and the owner's always do", async () => {
    const { open, stranger, owner, us, lines } = await openScene();
    const first = await open();
    const { queue } = first.store;
    await Promise.all(Array.from({ length: 1000 }, (_, n) => queue.add(`${n}`, { signalType: "x", room: "dm:x" })));
    await first.disconnect();
    stranger.dm(us, "One too many");
    stranger.publish(9, [["h", "dev"]], "Elsewhere");
    owner.dm(us, "Still here");
    const { store } = await open(DEV);
    await until(async () => (await store.queue.rooms()).sort()).toEqual(["channel:dev", `dm:${owner.pubkey}`, "dm:x"]);
    expect(lines.join()).toContain("1000 are waiting");
  });

  test("the model has one daily limit of calls for strangers, and another for the owner", async () => {
    const { open, person, owner, us } = await openScene();
    async function calls(offset: number) {
      for (const from of [person(), person(), person(), owner]) from.dm(us, `At ${offset}`);
      const runtime = await open({ policy: { modelCallsPerDay: 2 }, clock: ahead(offset) });
      const prompts = answering(runtime, () => null);
      await drain(runtime);
      return prompts.length;
    }
    expect([await calls(0), await calls(HOUR), await calls(DAY + HOUR)]).toEqual([3, 1, 3]);
  });
});

describe("with generateResponse", () => {
  test("a reply goes where the message came from, and [SKIP] sends nothing", async () => {
    const { open, stranger, person, self, published, us } = await openScene();
    const quiet = person();
    quiet.dm(us, "Never mind");
    stranger.dm(us, "Hello");
    const root = self.publish(1, [], "Ours");
    const reply = stranger.publish(
      1,
      [
        ["e", root.id, "", "root"],
        ["p", us],
      ],
      "Is it?",
    );
    const runtime = await open();
    answering(runtime, (prompt) => (prompt.includes("Never mind") ? " [SKIP]\n" : "Indeed"));
    await drain(runtime);
    expect([stranger.inbox(), quiet.inbox()]).toEqual([["Indeed"], []]);
    expect(
      published(1)
        .find(({ content }) => content === "Indeed")
        ?.tags.slice(0, 2),
    ).toEqual([
      ["e", root.id, "", "root"],
      ["e", reply.id, expect.any(String), "reply", stranger.pubkey],
    ]);
  });

  test.for([
    ['{"decision":"FOLLOW","message":"Welcome"}', 1, ["Welcome"]],
    ['```json\r\n{"decision":"FOLLOW"}\r\n```', 1, []],
    ['{"decision":"SKIP","message":"I will not FOLLOW"}', 0, []],
    ['{"decision":"do not FOLLOW"}', 0, []],
    ["do not FOLLOW", 0, []],
    ['They want {"decision":"FOLLOW"}, but no.', 0, []],
  ] as const)("the answer %j to a new follower makes %i follow", async ([answer, follows, messages]) => {
    const { open, stranger, published, relay, us } = await openScene();
    stranger.publish(10050, [["relay", relay.url]]);
    stranger.publish(3, [["p", us]]);
    const runtime = await open();
    const prompts = answering(runtime, () => answer);
    await drain(runtime);
    expect(prompts).toEqual([expect.stringContaining("FOLLOW or WELCOME or SKIP")]);
    expect([published(3).length, stranger.inbox()]).toEqual([follows, messages]);
  });

  test("each decision about a project or a topic is an action that its schema takes", async () => {
    const { open, stranger, person, published, relay, us } = await openScene();
    stranger.publish(10050, [["relay", relay.url]]);
    stranger.publish(30617, [
      ["d", "tool"],
      ["t", "tea time"],
    ]);
    const a = ["a", `30617:${stranger.pubkey}:tool`];
    stranger.publish(1617, [a], "diff");
    stranger.publish(1621, [a], "An issue");
    stranger.publish(1621, [a, ["t", "bounty"]], "A bounty");
    stranger.publish(1985, [["p", us]]);
    for (let n = 0; n < 5; n++) person().publish(1, [["t", "tea time"]]);
    const runtime = await open({ repositories: [a[1] ?? ""], interests: ["tea time"] });
    await runtime.proactive.scan();
    answering(runtime, (prompt) =>
      JSON.stringify({ decision: /"decision":"(\w+)/.exec(prompt)?.[1], message: "Words" }),
    );
    const log = async () => (await runtime.store.log.list()).map(({ type, status }) => `${type} ${status}`).sort();
    await until(log).toEqual([
      "claim_bounty waiting",
      ...["create_community", "post_reply", "propose_collab", "review_commit", "send_dm"].map((type) => `${type} done`),
    ]);
    expect(published(9007)).toMatchObject([{ tags: [["h", "tea-time"]] }]);
  });
});

test.for([
  [{ relays: ["https://relay.example.com"] }, /relays.0: must be a ws:/],
  [{}, /no relays/],
  [{ owner: "me" }, /owner: must be a public key/],
  [{ policy: { msatsPerDay: -1 } }, /policy.msatsPerDay/],
  [{ policy: { msatPerDay: 1 } }, /msatPerDay/],
  [{ repositories: ["tool"] }, /a repository's address/],
])("the options %j are refused", ([options, error]) => {
  expect(() => new AgentRuntime({ ...(options as object), env: {} })).toThrow(error as RegExp);
});
