import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { Budget, WebLnWallet } from "../../src/client/index.js";
import { defineRunner } from "../../src/index.js";
import { startNetwork } from "../../src/testing/index.js";
import { PlayBank, PlayWallet } from "../../src/testing/play-wallet/index.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { makeClient, Stranger } from "./rig.js";

async function setUp(options = {}, faults = {}) {
  const relay = new FaultyRelay();
  const provider = new Stranger(relay);
  const bank = new PlayBank({ clock: systemClock });
  bank.deposit("shop");
  bank.deposit("customer", 100_000);
  const wallet = new PlayWallet(bank, "customer", faults);
  const client = makeClient({ relays: [relay.url], dial: relay.dial, wallet, ...options });
  const order = (terms = {}) => client.request({ provider: provider.pubkey, kind: 5050 }, terms);
  const amount = (msats, quoted = msats) => [
    "amount",
    String(quoted),
    bank.issue("shop", { msats, description: "", ttl: 600_000 }).bolt11,
  ];
  const demand = (job, tag, from = provider) =>
    from.reply(job.request, 7000, String(Math.random()), [["status", "payment-required"], tag]);
  return { relay, client, provider, bank, order, amount, demand };
}

test("pays by NWC before, during and after a run", async () => {
  const { client, join, bank, close } = await startNetwork();
  onTestFinished(close);
  const run = (ctx) => ctx.requestPayment(2000).then(() => "done");
  await join(["before", "after"].map((payment) => defineRunner({ name: payment, payment, price: 5000, run })));
  for (const name of ["before", "after"]) {
    const job = await client.call(await client.find(name), {}, { budget: 10_000, encrypt: name === "after" });
    expect([(await job.result()).content, job.paid]).toEqual(["done", 7000]);
  }
  expect([bank.balance("provider"), bank.repeats]).toEqual([14_000, []]);
});

test("pays an invoice once, and only the asked provider's", async () => {
  const { relay, provider, bank, order, amount, demand } = await setUp({ budget: 50_000 });
  const [job, tag] = [await order(), amount(3000)];
  demand(job, amount(4000), new Stranger(relay));
  demand(job, tag);
  demand(job, tag);
  provider.reply(job.request, 6050, "done", [tag]);
  expect(await job.result()).not.toHaveProperty("unpaid");
  expect([job.paid, bank.balance("shop"), bank.repeats]).toEqual([3000, 3000, []]);
});

test.each([
  [{}, 3000, "payment-required", "no budget"],
  [{ budget: 5000, wallet: undefined }, 3000, "payment-required", "no wallet"],
  [{ budget: 2999 }, 3000, "payment-required", "2999"],
  [{ budget: 5000 }, 4000, "payment-failed", "invoice is for 4000"],
])("with %o, an invoice for %i quoted as 3000 stays unpaid", async (options, msats, code, message) => {
  const { relay, bank, order, amount, demand } = await setUp(options);
  const job = await order();
  demand(job, amount(msats, 3000));
  await expect(job.result()).rejects.toMatchObject({ code, message: expect.stringContaining(message) });
  await expect.poll(() => relay.stored({ kinds: [5] })).toHaveLength(1);
  expect(bank.payments).toEqual([]);
});

test.each([5000, new Budget(5000)])(
  "jobs at once share the client's budget, and keep their results",
  async (budget) => {
    const { provider, bank, order, amount } = await setUp({ budget });
    const jobs = await Promise.all([order(), order(), order()]);
    for (const job of jobs) provider.reply(job.request, 6050, "done", [amount(3000)]);
    const results = await Promise.all(jobs.map((job) => job.result()));
    expect(results.filter(({ unpaid }) => unpaid?.includes("budget"))).toHaveLength(2);
    expect(bank.balance("shop")).toBe(3000);
  },
);

test("a result outlives a wallet that never answers", async () => {
  const { provider, bank, order, amount } = await setUp({ budget: 5000 }, { reply: () => [] });
  const cancel = new AbortController();
  const job = await order({ signal: cancel.signal });
  provider.reply(job.request, 6050, "done", [amount(3000)]);
  await expect.poll(() => bank.payments).toHaveLength(1);
  cancel.abort();
  expect(await job.result()).toMatchObject({ content: "done", unpaid: expect.any(String) });
});

test("pays through WebLN, and counts a throw as perhaps paid", async () => {
  const { provider, bank, order, amount, demand } = await setUp();
  const budget = new Budget(50_000);
  const job = await order({
    budget,
    wallet: new WebLnWallet({ sendPayment: async (bolt11) => bank.pay("customer", bolt11) }),
  });
  provider.reply(job.request, 6050, "done", [amount(3000)]);
  await job.result();
  expect(job.paid).toBe(3000);
  const other = await order({
    budget,
    wallet: new WebLnWallet({ sendPayment: () => Promise.reject(new Error("closed")) }),
  });
  demand(other, amount(3000));
  await expect(other.result()).rejects.toThrow("may have been made");
  expect(budget.used).toBeGreaterThan(6000);
});

test.each([
  ["the announced price", { budget: new Budget(90_000) }, 1000],
  ["the announced price under the client's budget", {}, 1000],
  ["the bid", { bid: 3000 }, 3000],
  ["a budget of its own", { budget: 60_000 }, 53_000],
])("a call pays no more than %s", async (_, terms, paid) => {
  const { client, provider, bank, amount, demand } = await setUp({ budget: 90_000 });
  const template = '{"kind": 5050, "tags": [["bid", "90000"]], "content": ""}';
  const action = { name: "a", provider: provider.pubkey, template, sockets: {}, meta: {}, price: 1000 };
  const job = await client.call(action, {}, terms);
  for (const msats of [1000, 2000, 50_000]) {
    demand(job, amount(msats));
    if (bank.balance("shop") === paid) break;
    await expect.poll(() => bank.payments.at(-1)?.invoice.msats).toBe(msats);
  }
  if (paid < 53_000) await expect(job.result()).rejects.toThrow(/more than the (bid|announced price)/);
  expect(bank.balance("shop")).toBe(paid);
});

test.each([
  ["is free", 0, []],
  ["has a template with a higher bid", 1000, [["bid", "90000"]]],
])("a resumed job pays no more than the announced price of an action that %s", async (_, price, tags) => {
  const { relay, client, provider, bank, amount } = await setUp({ wallet: undefined });
  const template = JSON.stringify({ kind: 5050, tags, content: "" });
  const action = { name: "a", provider: provider.pubkey, template, sockets: {}, meta: {}, price };
  const { handle } = await client.call(action, {});
  await client.close();
  const wallet = new PlayWallet(bank, "customer");
  const later = makeClient({ relays: [relay.url], dial: relay.dial, wallet, budget: 90_000 });
  const job = await later.resume(JSON.parse(JSON.stringify(handle)));
  provider.reply(job.request, 6050, "done", [amount(50_000)]);
  const { unpaid } = await job.result();
  expect(bank.balance("shop")).toBe(0);
  expect(unpaid).toContain("more than the announced price");
});

test("a job that fails before the wallet has answered still reports what was paid", async () => {
  const { provider, bank, order, amount, demand } = await setUp({ budget: 5000 }, { reply: () => [200] });
  const job = await order();
  bank.onPayment(() => provider.reply(job.request, 7000, "Broken.", [["status", "error"]]));
  demand(job, amount(3000));
  await expect(job.result()).rejects.toThrow("Broken.");
  expect(job.paid).toBe(3000);
});
