import { finalizeEvent } from "nostr-tools/pure";
import { expect, test } from "vitest";
import { defineRunner } from "../../src/index.js";
import { toMcpTools } from "../../src/mcp/tools.js";
import { makeClient, Stranger } from "./rig.js";
import { foreignAction, foreignShop, shopWith, TEXT } from "./shop.js";

const OWN_TEMPLATE = '{ "kind": 5250, "tags": [["output", "text/plain"]] }';

test.each([undefined, OWN_TEMPLATE])("a call reaches the runner that it names (template: %s)", async (template) => {
  const tier = (name, price) => defineRunner({ name, price, template, meta: { kind: 5250 }, run: () => name });
  const { client, pool } = await shopWith(tier("premium", 9000), tier("basic", 1000));
  for (const [name, price] of [
    ["basic", 1000],
    ["premium", 9000],
    ["basic", 1000],
  ] as const) {
    const job = await client.call(await client.find(name), {}, { budget: 20_000 });
    expect([(await job.result()).content, job.paid]).toEqual([name, price]);
  }
  const unnamed = await client.request({ provider: pool.pubkey, kind: 5250 }, { budget: 20_000 });
  expect((await unnamed.result()).content).toMatch(/basic|premium/);
});

test("a listed runner's own key is a provider of its action", async () => {
  const listed = (id) => defineRunner({ name: id, meta: { id, kind: 5250 }, run: () => id });
  const { client, pool } = await shopWith(listed("one"), listed("two"));
  await expect.poll(async () => (await client.discover()).map(({ status }) => status)).toEqual(Array(3).fill("online"));
  const key = (await client.discover()).find(({ name }) => name === "two")?.pool;
  expect(await client.actions({ providers: [key] })).toMatchObject([{ name: "two", provider: key }]);
  const job = await client.call(await client.find("two", { providers: [key] }), {});
  expect([job.encrypted, await job.result()]).toMatchObject([true, { content: "two", provider: key }]);
  expect((await client.find("two")).provider).toBe(pool.pubkey);
});

test("actions that share a run-on each get a name, and a tool", async () => {
  const { relay, provider } = await foreignShop();
  provider.announce(
    foreignAction("World Weather"),
    foreignAction("News"),
    foreignAction("", "a"),
    foreignAction("", "b"),
  );
  const client = makeClient({ relays: [relay.url] });
  const actions = await client.actions();
  expect([new Set(actions.map(({ name }) => name)).size, toMcpTools(actions, () => {}).size]).toEqual([4, 4]);
  for (const action of actions) expect(await client.find(action.name)).toEqual(action);
  expect((await client.find("World Weather")).name).toBe("world-weather");
  await expect(client.find("openagents/extism-runtime")).rejects.toThrow(/several actions.*world-weather, news/);
});

test("requests are encrypted wherever the provider announces it, unless that is turned off", async () => {
  const { client, pool } = await shopWith(
    defineRunner({ name: "echo", sockets: TEXT, meta: { kind: 5050 }, run: (ctx) => ctx.input.text }),
  );
  const echo = await client.find("echo");
  const jobs = [
    await client.call(echo, { text: "hush" }),
    await client.request({ provider: pool.pubkey, kind: 5050, inputs: ["hush"] }),
    await client.call(echo, { text: "hush" }, { encrypt: false }),
  ];
  expect(jobs.map(({ request }) => JSON.stringify(request).includes('"hush"'))).toEqual([false, false, true]);
  for (const job of jobs) expect((await job.result()).content).toBe("hush");
});

test("with a pool that announces nothing, a request is public, or NIP-04 if asked", async () => {
  const { relay, provider } = await foreignShop();
  provider.announce(foreignAction("News"));
  const client = makeClient({ relays: [relay.url] });
  const action = await client.find("News");
  expect((await client.call(action, {})).encrypted).toBe(false);
  expect((await client.call(action, {}, { encrypt: true })).request.content).toContain("?iv=");
});

test("a chain crosses providers, but does not publish a result that was to be secret", async () => {
  const first = await shopWith(
    defineRunner({ name: "shout", sockets: TEXT, run: (ctx) => ctx.input.text.toUpperCase() }),
  );
  const second = await shopWith(defineRunner({ name: "twice", sockets: TEXT, run: (ctx) => ctx.input.text.repeat(2) }));
  const client = makeClient({ relays: [first.relay.url, second.relay.url] });
  const [shout, twice] = [await client.find("shout"), await client.find("twice")];
  for (const encrypt of [undefined, false]) {
    const job = await client.call(twice, { text: await client.call(shout, { text: "a" }) }, { encrypt });
    expect((await job.result()).content).toBe("AA");
  }
  const others = await first.client.call(shout, { text: "b" });
  expect((await (await client.call(shout, { text: others })).result()).content).toBe("B");
  const secret = await client.call(shout, { text: "a" }, { encrypt: true });
  await expect(client.call(twice, { text: secret }, { encrypt: false })).rejects.toThrow("would publish its result");
});

test("discover merges replicas, drops what is retired, and reads heartbeats, prices and params", async () => {
  const { relay, provider } = await foreignShop();
  const publish = (author, kind, d, minutesAgo, content = {}, tags = [["k", "5050"]]) => {
    const created_at = Math.floor(Date.now() / 1000) - 60 * minutesAgo;
    relay.add(
      finalizeEvent(
        { kind, created_at, tags: [["d", d], ...tags], content: JSON.stringify(content) },
        author.secretKey,
      ),
    );
  };
  const priced = foreignAction("News", "a", { prices: [{ amount: 2000, currency: "bitcoin" }] });
  publish(provider, 31990, "a", 0, { name: "replica", actions: [priced] });
  publish(provider, 31990, "b", 1, { name: "replica", actions: [priced] });
  publish(provider, 31990, "c", 40, { name: "retired", actions: [foreignAction("Old")] });
  const [live, dead, silent, withdrawn] = [1, 2, 3, 4].map(() => new Stranger(relay));
  const nip90Params = { size: { required: true, values: ["s", "l"], description: "How big" } };
  publish(live, 31990, "x", 2, { name: "live", amount: "21", supportsEncryption: true, nip90Params });
  publish(live, 11998, "x", 1);
  publish(dead, 31990, "x", 3, { name: "dead", amount: "flexible" });
  publish(dead, 11998, "x", 20);
  publish(silent, 31990, "x", 4, { name: "silent", amount: "free" });
  publish(withdrawn, 31990, "x", 5, { name: "withdrawn" });
  // This relay keeps the announcement, as those do that ignore deletions.
  const tags = [["a", `31990:${withdrawn.pubkey}:x`]];
  relay.faults.inject = [
    finalizeEvent({ kind: 5, created_at: Math.floor(Date.now() / 1000), tags, content: "" }, withdrawn.secretKey),
  ];

  const client = makeClient({ relays: [relay.url] });
  const params = [{ name: "size", ...nip90Params.size }];
  expect(await client.discover()).toMatchObject([
    { name: "replica", status: "online" },
    { name: "live", status: "online", price: 21_000, encryption: ["nip04"], params },
    { name: "dead", status: "offline", price: "flexible" },
    { name: "silent", status: "unknown", price: 0 },
  ]);
  const tools = [...toMcpTools(await client.actions(), () => {}).values()];
  expect(tools).toMatchObject([{ action: { price: 2000 }, tool: { description: "Price of each call: 2 sats." } }]);
});
