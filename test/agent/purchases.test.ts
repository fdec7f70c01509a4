import { expect, onTestFinished, test } from "vitest";
import { ActingAgent, AgentRuntime } from "../../src/agent/index.js";
import { silentLogger } from "../../src/base/logger.js";
import { defineRunner } from "../../src/index.js";
import { scriptedModel, startPeer } from "../../src/testing/index.js";
import { shopWith, TEXT } from "../client/shop.js";
import { scratchDir } from "../support/rig.js";
import { until } from "./rig.js";

const tool = (options = {}) =>
  defineRunner({ name: "tea", meta: { tags: ["tool"] }, sockets: TEXT, price: 1000, run: () => "Oolong", ...options });
const buy = [{ type: "tea", args: { text: "one" } }];
const echo = (prompt) => `I read ${prompt}`;

async function openShop(runner, script, policy = {}) {
  const network = await shopWith(runner);
  const owner = await startPeer(network.relay.url);
  const runtime = new AgentRuntime({
    env: { NOSTR_RELAYS: network.relay.url, DATA_DIR: scratchDir() },
    owner: owner.pubkey,
    wallet: network.nwc("customer"),
    policy: { msatsPerDay: 50_000, ...policy },
    log: silentLogger,
  });
  onTestFinished(() => runtime.disconnect().then(owner.close));
  await runtime.connect();
  const agent = new ActingAgent(runtime, {
    name: "Guide",
    model: scriptedModel(...script),
    actions: await runtime.tools(),
  });
  agent.start();
  const say = (text) => owner.send(runtime.pubkey, text);
  return { network, owner, runtime, agent, say, earned: () => network.bank.balance("provider") };
}

test("a tool is paid no more than it announced, and the model is told that price", async () => {
  const { owner, runtime, say, earned } = await openShop(tool({ run: (ctx) => ctx.requestPayment(40_000) }), [
    buy,
    echo,
  ]);
  await say("Buy");
  await owner.receive(/failed.*asks 40000 msats/);
  expect(earned()).toBe(1000);
  expect(Object.values(runtime.model.tools)[1].description).toContain("costs up to 1 sat");
});

test("a tool with no fixed price needs a maxPrice", async () => {
  const { runtime } = await openShop(tool({ price: () => 2000 }), []);
  expect([await runtime.tools(), await runtime.tools({ maxPrice: 3000 })]).toMatchObject([[], [{ price: 3000 }]]);
});

test("the model's corrected typo casts no doubt", async () => {
  const { owner, say } = await openShop(tool(), [[{ type: "tea", args: { txet: "one" } }], buy, echo]);
  await say("Buy");
  expect(await owner.receive()).toContain("Oolong");
});

test("a purchase in doubt asks the owner, who gets the result even if the model is silent", async () => {
  const { owner, say, earned } = await openShop(tool(), [buy, buy, "Waiting"]);
  await say("Buy");
  const [, id] = /"approve (\w+)"/.exec(await owner.receive(/costs up to 1 sat/));
  await owner.receive(/^Waiting/);
  expect(earned()).toBe(1000);
  await say(`approve ${id}`);
  await owner.receive(/^The result of tea_\w+: Oolong/);
  expect(earned()).toBe(2000);
});

/** An action of the program's own that buys tea this many times. */
function brew(network, times, price?) {
  async function handler({ runtime, spending }) {
    const tea = await network.client.find("tea");
    const cup = async () => (await (await runtime.client.call(tea, { text: "one" }, spending)).result()).content;
    const cups = [];
    while (cups.length < times) cups.push(await cup());
    return cups.join();
  }
  return { type: "brew", price, handler };
}

test("an action with no price that would pay in doubt asks the owner for that amount", async () => {
  const { network, owner, runtime, say, earned } = await openShop(tool(), []);
  runtime.declare(brew(network, 1));
  const { id, status } = await runtime.perform("brew");
  expect([status, earned()]).toEqual(["waiting", 0]);
  await owner.receive(/costs up to 1 sat.*again from its start/s);
  await say(`approve ${id}`);
  await owner.receive(/^The result of brew: Oolong/);
  expect([earned(), ...(await runtime.store.log.list({ id }))]).toMatchObject([1000, { price: 1000, msats: 1000 }]);
});

test("an action's price bounds all its calls together", async () => {
  const { network, runtime, earned } = await openShop(tool(), []);
  runtime.declare(brew(network, 3, 2000));
  const outcome = await runtime.policy.because({ trusted: true }, () => runtime.perform("brew"));
  expect([outcome, earned()]).toMatchObject([{ status: "failed", reason: expect.stringContaining("price") }, 2000]);
});

test("a result that was paid for reaches the owner though the model then fails", async () => {
  const { owner, say, earned } = await openShop(tool(), [buy], { modelCallsPerDay: 1 });
  await say("Buy");
  await owner.receive(/^The result of tea_\w+: Oolong/);
  expect(earned()).toBe(1000);
});

const typo = [{ type: "tea", args: { txet: "one" } }];

test.for([
  ["on its last step", [typo, typo, typo, buy, echo], /^I read.*Oolong/s],
  ["on its last step, and then is silent", [typo, typo, typo, buy], /^The result of tea_\w+: Oolong/],
  ["and then is silent", [buy], /^The result of tea_\w+: Oolong/],
])("the owner gets the result, once, if the model buys %s", async ([, script, answer]) => {
  const { owner, runtime, say, earned } = await openShop(tool(), script);
  await say("Buy");
  expect(await owner.receive()).toMatch(answer);
  await until(() => runtime.store.queue.rooms()).toEqual([]);
  await runtime.inbox.send({ to: owner.pubkey, content: "The end" });
  expect([await owner.receive(), earned()]).toEqual(["The end", 1000]);
});

test("a paid job is answered with what its last step bought", async () => {
  const { network, agent } = await openShop(tool(), [typo, typo, typo, buy, echo]);
  await network.join([agent.asRunner({ price: 1000 })], { env: { NWC: network.nwc("seller") } });
  const job = await network.client.call(await network.client.find("guide"), { message: "Tea?" }, { budget: 1000 });
  expect((await job.result()).content).toContain("Oolong");
});

test("a paid job may spend the rest of what it earned after it has read a result", async () => {
  const { network, agent, earned } = await openShop(tool(), [buy, buy, "Two cups"]);
  await network.join([agent.asRunner({ price: 2000 })], { env: { NWC: network.nwc("seller") } });
  await (await network.client.call(await network.client.find("guide"), { message: "Tea?" }, { budget: 2000 })).result();
  expect(earned()).toBe(2000);
});

test("a paid job has model calls of its own, checked before the invoice, and spends up to what it earned", async () => {
  const script = ["Free", "Free", [...buy, ...buy], echo];
  const { network, runtime, agent } = await openShop(tool(), script, { modelCallsPerDay: 2 });
  const stranger = await startPeer(network.relay.url);
  onTestFinished(stranger.close);
  for (const text of ["One", "Two"]) await stranger.send(runtime.pubkey, text).then(() => stranger.receive());
  await network.join([agent.asRunner({ price: 1000 })], { env: { NWC: network.nwc("seller") } });
  const guide = await network.client.find("guide");
  const ask = async () => (await network.client.call(guide, { message: "Tea?" }, { budget: 1000 })).result();
  expect((await ask()).content).toMatch(/Oolong.*only the 1000 msats that it has earned/s);
  await expect(ask()).rejects.toMatchObject({ code: "failed" });
  expect(["seller", "provider"].map((account) => network.bank.balance(account))).toEqual([1000, 1000]);
});
