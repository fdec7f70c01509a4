import { expect, onTestFinished, test } from "vitest";
import { PlayAddresses } from "../../src/testing/play-wallet/index.js";
import { readZap } from "../../src/wallet/zap.js";
import { FakeClock } from "../support/fake-clock.js";
import { makeClient, statusesOf } from "./rig.js";
import { answerThenInvoice, foreignAction, foreignShop, gatedRunner, shopWith } from "./shop.js";

async function order(options = {}, clientOptions = {}) {
  const shop = await foreignShop();
  const client = makeClient({ relays: [shop.relay.url], dial: shop.relay.dial, ...clientOptions });
  const job = await client.request({ provider: shop.provider.pubkey, kind: 5050 }, options);
  const partial = (sequence, text = String(sequence)) =>
    shop.provider.reply(job.request, 7000, text, [
      ["status", "partial"],
      ["sequence", String(sequence)],
    ]);
  return { ...shop, job, partial };
}

test("reads the relays once more before it times out", async () => {
  const clock = new FakeClock(Date.now());
  const { relay, provider, job } = await order({ timeout: 10_000 }, { clock });
  relay.forgetSubscriptions();
  provider.reply(job.request, 6050, "done");
  await clock.advance(10_000);
  expect((await job.result()).content).toBe("done");
  expect(relay.stored({ kinds: [5] })).toEqual([]);
});

test("gives feedback in sequence order, and does not wait for ever for a missing one", async () => {
  const { job, partial } = await order();
  for (const sequence of [2, 3, 1, 6, 5]) partial(sequence);
  const texts = [];
  for await (const { text } of job.feedback()) if (texts.push(text) === 5) break;
  expect(texts).toEqual(["1", "2", "3", "5", "6"]);
});

test("keeps only the latest feedback", async () => {
  const { provider, job, partial } = await order();
  for (let sequence = 1; sequence <= 60; sequence++) partial(sequence, "x".repeat(50_000));
  provider.reply(job.request, 6050, "done");
  await job.result();
  const kept = [];
  for await (const { sequence } of job.feedback()) kept.push(sequence);
  expect([kept.length, kept.at(-1)]).toEqual([39, 60]);
});

test.each([
  ["invalid: event too large", "smaller input"],
  ["blocked: members only", "a key that the relay admits"],
  ["invalid: created_at too late", "clock"],
])("a relay that refuses with %j is quoted, with what to do", async (reason, advice) => {
  const { relay, provider } = await foreignShop();
  relay.faults.refuseEvent = () => reason;
  const request = makeClient({ relays: [relay.url] }).request({ provider: provider.pubkey, kind: 5050 });
  await expect(request).rejects.toThrow(new RegExp(`${reason}.*${advice}`));
});

test("bids the announced price within the budget, and pays the invoice that follows the result", async () => {
  const { relay, provider, bank, wallet, invoice } = await foreignShop();
  provider.announce(foreignAction("News", "a", { prices: [{ amount: 3000 }] }));
  const client = makeClient({ relays: [relay.url], wallet });
  const action = await client.find("News");
  const [job, poor] = [
    await client.call(action, {}, { budget: 5000 }),
    await client.call(action, {}, { budget: 2000 }),
  ];
  expect([job, poor].map(({ request }) => request.tags.find(([name]) => name === "bid"))).toEqual([
    ["bid", "3000"],
    undefined,
  ]);
  answerThenInvoice(provider, job.request, 3000, invoice(3000));
  expect(await job.result()).not.toHaveProperty("unpaid");
  expect([job.paid, bank.balance("shop")]).toEqual([3000, 3000]);
});

test.each(["wallet", "hand"])("a price with no invoice is paid by a zap, by %s", async (by) => {
  const { relay, provider, bank, wallet } = await foreignShop();
  const addresses = await PlayAddresses.start({ bank, relay: relay.url });
  onTestFinished(() => addresses.close());
  provider.publish(0, [], JSON.stringify({ lud16: addresses.addressOf("shop") }));
  const spending =
    by === "wallet" ? { wallet, budget: 5000 } : { onInvoice: ({ bolt11 }) => bank.pay("customer", bolt11) };
  const client = makeClient({ relays: [relay.url], fetch: addresses.fetch, ...spending });
  const job = await client.request({ provider: provider.pubkey, kind: 5050 });
  const amount = ["amount", "3000"];
  for (const text of ["Zap me", "Please"])
    provider.reply(job.request, 7000, text, [["status", "payment-required"], amount]);
  await expect
    .poll(() => relay.stored({ kinds: [9735] }).map(readZap))
    .toMatchObject([{ eventId: job.id, recipient: provider.pubkey }]);
  provider.reply(job.request, 6050, "done", [amount]);
  await job.result();
  expect(bank.balance("shop")).toBe(3000);
});

test("an invoice for another amount than was quoted is not shown", async () => {
  const shown = [];
  const { provider, job, invoice } = await order({ onInvoice: (one) => shown.push(one) });
  provider.reply(job.request, 7000, "", [
    ["status", "payment-required"],
    ["amount", "1000", invoice(9000)],
  ]);
  await expect(job.result()).rejects.toMatchObject({ code: "payment-failed" });
  expect(shown).toEqual([]);
});

test.each([5000, () => 0])(
  "a customer behind another job is quoted at once, and told of the queue (price: %s)",
  async (price) => {
    const { runner, open, started } = gatedRunner({ price });
    const { client } = await shopWith(runner);
    const action = await client.find("gated");
    await client.call(action, { text: "a" }, { budget: 9000 });
    await expect.poll(() => started).toEqual(["a"]);
    const job = await client.call(action, { text: "b" }, { budget: 9000 });
    for await (const { status } of job.feedback()) if (status === "queued" && (job.paid > 0 || price !== 5000)) break;
    expect([started, job.paid]).toEqual([["a"], price === 5000 ? 5000 : 0]);
    open();
    expect((await job.result()).content).toBe("B");
    expect((await statusesOf(job)).filter((status) => status === "payment-required")).toHaveLength(
      price === 5000 ? 1 : 0,
    );
  },
);
