import { describe, expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import { Budget, defineRunner, JobError } from "../../src/index.js";
import { dialTrusted } from "../../src/relay-client/dial.js";
import { RelayLink } from "../../src/relay-client/relay-link.js";
import { statusOf } from "../support/customer.js";
import { startPolledRig } from "../support/polled-pool.js";
import { startRig } from "../support/rig.js";
import { amountOf, openShop } from "./shop.js";

const sockets = { in: { n: { type: "integer" } } } as const;

describe("selling", () => {
  test.each([true, false])(
    "a job runs once it is paid for, and holds no slot until then (notifications: %s)",
    async (notifies) => {
      const { join, customer, nwc, pay, bank } = await openShop({}, { notifies });
      const run = vi.fn(() => "done");
      await join([defineRunner({ name: "paid", price: 21_000, run })], nwc());
      const [first, second] = [customer.request("paid"), customer.request("paid", [["bid", "5"]])];
      for (const request of [first, second]) await customer.publish(request);
      expect(amountOf(await customer.feedback(first, "payment-required")).msats).toBe(21_000);
      const bill = await customer.feedback(second, "payment-required");
      expect(bill.content).toBe("Please pay 21000 msats. That is more than the bid of 5.");
      expect(run).not.toHaveBeenCalled();
      pay(bill);
      expect((await customer.outcome(second)).content).toBe("done");
      expect([run.mock.calls.length, bank.balance("shop"), customer.outcomes(first)]).toEqual([1, 21_000, []]);
    },
  );

  test("PRICE_MSATS prices the runners that name no price, and each price is announced", async () => {
    const { join, connector, customer, nwc } = await openShop();
    const run = () => "done";
    const runners = [
      defineRunner({ name: "a", run }),
      defineRunner({ name: "b", price: 5000, run }),
      defineRunner({ name: "c", price: 0, run }),
      defineRunner({ name: "d", sockets, price: (ctx) => 1000 * (ctx.input.n ?? 0), run }),
    ];
    await join(runners, { ...nwc(), PRICE_MSATS: "7000" });
    const { actions } = await connector().discoverNearbyActions({}, {});
    const prices = actions.map((text) => JSON.parse(text).meta).map(({ name, prices }) => [name, prices?.[0].amount]);
    expect(Object.fromEntries(prices)).toEqual({ a: 7000, b: 5000 });
    expect((await customer.ask(customer.request("c"))).content).toBe("done");
    const computed = await customer.publish(customer.request("d", [["param", "n", "3"]]));
    expect(amountOf(await customer.feedback(computed, "payment-required")).msats).toBe(3000);
  });

  test("a request that breaks its sockets is not invoiced", async () => {
    const { join, customer, nwc } = await openShop();
    await join([defineRunner({ name: "paid", sockets, price: 1000, run: () => "" })], nwc());
    const request = customer.request("paid", [["param", "n", "many"]]);
    expect((await customer.ask(request)).content).toMatch(/\bn\b/);
    expect(customer.answers(request).map(statusOf)).toEqual(["error"]);
  });

  test("an encrypted job's invoice is in clear, and also among its encrypted tags", async () => {
    const { join, customer, nwc, pool } = await openShop();
    await join([defineRunner({ name: "paid", price: 1000, run: () => "" })], nwc());
    const request = await customer.publish(customer.encryptedRequest(pool.pubkey, [["param", "run-on", "paid"]]));
    const bill = await customer.feedback(request, "payment-required");
    expect(JSON.parse(customer.decrypt(bill))).toContainEqual([
      "amount",
      "1000",
      amountOf(bill).bolt11,
      "bitcoin",
      "lightning",
    ]);
  });

  test("a customer who pays afterwards gets the invoice with the result", async () => {
    const { join, customer, nwc } = await openShop();
    await join([defineRunner({ name: "paid", price: 1000, payment: "after", run: () => "done" })], nwc());
    const request = customer.request("paid");
    const result = await customer.ask(request);
    expect([result.content, amountOf(result).msats]).toEqual(["done", 1000]);
    expect(amountOf(await customer.feedback(request, "payment-required"))).toEqual(amountOf(result));
  });

  test("a free allowance is shared by the nodes, and then used up", async () => {
    const { join, customer, nwc } = await openShop();
    for (const _ of [1, 2])
      await join([defineRunner({ name: "paid", price: 1000, freeJobsPerDay: 2, run: () => "free" })], nwc());
    for (const _ of [1, 2]) expect((await customer.ask(customer.request("paid"))).content).toBe("free");
    await customer.feedback(await customer.publish(customer.request("paid")), "payment-required");
  });

  test("a run can ask for more, and its re-run does not ask again", async () => {
    const { join, customer, nwc, pay, bank } = await openShop();
    const run = async (ctx) => {
      await ctx.requestPayment(2000);
      if (ctx.retries === 0) throw new Error("Once more.");
      await ctx.requestPayment(3000);
      return "done";
    };
    await join([defineRunner({ name: "paid", price: 1000, retries: 1, retryDelay: 0, run })], nwc());
    const request = await customer.publish(customer.request("paid"));
    const bills = () => customer.answers(request).filter((event) => statusOf(event) === "payment-required");
    for (const index of [0, 1, 2]) {
      await expect.poll(() => bills().length).toBe(index + 1);
      pay(bills()[index]);
    }
    expect((await customer.outcome(request)).content).toBe("done");
    expect([bills().map((bill) => amountOf(bill).msats), bank.balance("shop")]).toEqual([[1000, 2000, 3000], 6000]);
  });

  test("a payment that is made while its node is away is found, and only a node with that wallet runs the job", async () => {
    const { join, customer, nwc, pay } = await openShop();
    const runner = (result: string) => defineRunner({ name: "paid", price: 1000, run: () => result });
    const { node } = await join([runner("first")], nwc());
    const request = await customer.publish(customer.request("paid"));
    const bill = await customer.feedback(request, "payment-required");
    await node.stop();
    await join([runner("rival")], nwc("rival"));
    pay(bill);
    await join([runner("heir")], nwc());
    expect((await customer.outcome(request)).content).toBe("heir");
  });

  test("a price stops the start with no wallet, and on a pool that would need the wallet's secret", async () => {
    const runner = () => defineRunner({ name: "paid", price: 1000, run: () => "" });
    await expect((await startRig()).join([runner()])).rejects.toThrow(/"paid" has a price, but the node has no wallet/);
    const { join, nwc, calls } = await openShop({}, {}, startPolledRig);
    await expect(join([runner()], nwc())).rejects.toThrow(/only if it is given the wallet's secret/);
    expect(calls).toEqual([]);
  });
});

describe("buying", () => {
  async function market(call: (ctx) => Promise<unknown>, options = {}) {
    const shop = await openShop();
    await shop.join([defineRunner({ name: "paid", price: 10_000, run: () => "goods" })], shop.nwc());
    await shop.join([defineRunner({ name: "buyer", concurrency: 8, run: call, ...options })], shop.nwc("buyer"));
    return { ...shop, ask: async () => (await shop.customer.ask(shop.customer.request("buyer"))).content };
  }

  test.each([
    [undefined, /costs 10000 msats, and this job has no budget/, 0],
    [9999, /The price is 10000 msats, and the budget has 9999/, 0],
    [10_000, /^goods$/, 10_000],
  ])("with a budget of %s", async (budget, outcome, spent) => {
    const { ask, bank } = await market((ctx) => ctx.call("paid", {}, { budget }));
    expect(await ask()).toMatch(outcome);
    expect(bank.balance("shop")).toBe(spent);
  });

  test("jobs that run at once do not overspend a shared budget", async () => {
    const budget = new Budget(25_000);
    const { ask, bank } = await market((ctx) => ctx.call("paid", {}, { budget }));
    const outcomes = await Promise.all([1, 2, 3, 4, 5].map(ask));
    expect([outcomes.filter((text) => text === "goods").length, bank.balance("shop")]).toEqual([2, 20_000]);
  });

  test("under a shared budget a sub-job gets its announced price, and under its own it may get more", async () => {
    const { join, nwc, customer, bank } = await openShop();
    const greedy = (ctx) => ctx.requestPayment(9000).then(() => "goods");
    const buyer = (name, budget) => defineRunner({ name, run: (ctx) => ctx.call("greedy", {}, { budget }) });
    await join([defineRunner({ name: "greedy", concurrency: 2, price: 1000, run: greedy })], nwc());
    await join([buyer("shared", new Budget(50_000)), buyer("own", 50_000)], nwc("buyer"));
    const ask = async (name) => (await customer.ask(customer.request(name))).content;
    expect([await ask("shared"), bank.balance("shop")]).toEqual([
      expect.stringMatching(/announced price of 1000/),
      1000,
    ]);
    expect([await ask("own"), bank.balance("shop")]).toEqual(["goods", 11_000]);
  });

  test("a node gets its money back from a listed runner, whose key the claim is encrypted for", async () => {
    const { join, nwc, customer, bank, pool, relay } = await openShop();
    const run = () => Promise.reject(new JobError("Broken."));
    await join([defineRunner({ name: "broken", meta: { id: "broken", kind: 5050 }, price: 4000, run })], nwc());
    const link = new RelayLink(relay.url, { dial: dialTrusted, clock: systemClock, log: silentLogger });
    onTestFinished(() => link.close());
    const listings = () => link.query({ kinds: [31990], "#d": ["broken"] });
    await expect.poll(listings).toHaveLength(1);
    const template = JSON.stringify({ kind: 5050, tags: [], content: "" });
    const action = { name: "broken", provider: (await listings())[0].pubkey, template, meta: {}, sockets: {} };
    expect(action.provider).not.toBe(pool.pubkey);
    await join([defineRunner({ name: "buyer", run: (ctx) => ctx.call(action, {}, { budget: 4000 }) })], nwc("buyer"));
    expect((await customer.ask(customer.request("buyer"))).content).toBe("A sub-job failed: Broken.");
    await expect.poll(() => bank.payments.map(({ to }) => to)).toEqual(["shop", "buyer"]);
    expect(bank.balance("buyer")).toBe(1_000_000);
  });

  test("a re-run does not pay again", async () => {
    const call = async (ctx) => {
      const goods = await ctx.call("paid", {}, { budget: 50_000 });
      if (ctx.retries === 0) throw new Error("Once more.");
      return goods;
    };
    const { ask, bank } = await market(call, { retries: 1, retryDelay: 0 });
    expect(await ask()).toBe("goods");
    expect([bank.balance("shop"), bank.repeats]).toEqual([10_000, []]);
  });
});
