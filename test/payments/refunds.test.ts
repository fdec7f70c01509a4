import { bech32 } from "@scure/base";
import { describe, expect, test, vi } from "vitest";
import { HOUR, MINUTE, SECOND, toSeconds } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import { NodeRefunds } from "../../src/node/context/node-refunds.js";
import { PlayBank, PlayWallet, WALLET_DIALECTS } from "../../src/testing/play-wallet/index.js";
import { MemoryAttempts } from "../../src/wallet/attempts.js";
import { readInvoice } from "../../src/wallet/invoice.js";
import type { JobSpec, Order } from "../simulation/world/customer.js";
import { CUSTOMER, STRANGER } from "../simulation/world/keys.js";
import { refundAddress, refundInvoice, refundsOf, salesOf } from "../simulation/world/refunds.js";
import { FakeClock } from "../support/fake-clock.js";
import { PRICE, sellingScene } from "./scene.js";

const [OWED, REFUNDED] = [`owed ${PRICE} The job failed.`, `refunded ${PRICE}`];

async function refundScene(...given: Parameters<typeof sellingScene>) {
  const scene = await sellingScene(...given);
  const { world, customer } = scene;
  return {
    ...scene,
    /** Pays for a job that fails, and waits for its error. */
    async failed(spec: JobSpec = {}) {
      const order = customer.ask({ price: PRICE, fails: true, paysAfter: 0, ...spec });
      await world.until(() => order.outcomes.length > 0);
      return order;
    },
    refunds: () => refundsOf(world.bank).map(({ to, invoice }) => `${invoice.msats} to ${to}`),
    /** The ledger once everything that can happen by itself has. */
    settled: (order: Order) => scene.clock.advance(4 * MINUTE).then(() => scene.ledgerOf(order)),
  };
}

describe.for(WALLET_DIALECTS)("with a wallet that speaks %s", (dialect) => {
  test("a failed job's payments go back as one, to the invoice that its customer claims", async () => {
    const { world, failed, refunds, settled } = await refundScene({ dialect });
    const order = await failed({ extra: 2000, claims: "invoice", scheme: "nip44" });
    expect(order.outcomes[0]?.text).toContain('["refund","7000","automatic"]');
    expect(await world.until(() => refunds().length > 0)).toBeLessThan(5 * SECOND);
    expect([await settled(order), refunds()]).toEqual([["refunded 2000", REFUNDED], ["7000 to customer"]]);
  });

  test.for(["invoice", "address"] as const)("a refund to an %s that finds no route is tried again", async (claims) => {
    const { clock, failed, refunds, settled, ledgerOf, setWalletFaults } = await refundScene({ dialect });
    setWalletFaults({ route: () => ({ fails: true }) });
    const order = await failed({ claims });
    await clock.advance(20 * SECOND);
    expect([await ledgerOf(order), refunds()]).toEqual([[OWED], []]);
    setWalletFaults({});
    expect([await settled(order), refunds()]).toEqual([[REFUNDED], ["5000 to customer"]]);
  });

  test("a refund that stays in flight is not sent again", async () => {
    const { clock, failed, refunds, settled, setWalletFaults } = await refundScene({ dialect });
    setWalletFaults({ route: () => ({ delay: 5 * MINUTE }) });
    const order = await failed({ claims: "address" });
    expect([await settled(order), refunds()]).toEqual([[OWED], []]);
    setWalletFaults({});
    await clock.advance(10 * MINUTE);
    expect([await settled(order), refunds()]).toEqual([[REFUNDED], ["5000 to customer"]]);
  });

  test.for(["before", "after"])("a node that dies just %s paying leaves one refund", async (when) => {
    const { world, node, failed, refunds, settled, setWalletFaults } = await refundScene({ dialect });
    const die = (method: string) => method === "pay_invoice" && (node.kill() ?? true);
    setWalletFaults(when === "before" ? { loseRequest: die } : { reply: (method) => (die(method) ? [] : [0]) });
    const order = await failed({ claims: "address" });
    await world.until(() => !node.joined);
    setWalletFaults({});
    node.start();
    expect([await settled(order), refunds(), world.bank.repeats]).toEqual([[REFUNDED], ["5000 to customer"], []]);
  });

  test("a node gives back only what its wallet has received, and that once, whatever its pool orders", async () => {
    const clock = new FakeClock();
    const bank = new PlayBank({ clock });
    for (const account of ["shop", "customer", "neighbour"]) bank.deposit(account, 100_000);
    const sell = (to: string) =>
      bank.pay("customer", bank.issue(to, { msats: PRICE, description: "", ttl: HOUR }).bolt11);
    const [ours, theirs] = [sell("shop").invoice.hash, sell("neighbour").invoice.hash];
    const journal = new MemoryAttempts();
    const start = () =>
      new NodeRefunds({ wallet: new PlayWallet(bank, "shop", {}, dialect), journal, clock, log: silentLogger });
    const order = async (msats: number, payments: string[], node = start()) => {
      const invoice = bank.issue("customer", { msats, description: "Refund", ttl: HOUR });
      return (await node.pay({ ...invoice, resumed: false, payments })).state;
    };
    expect([await order(PRICE, []), await order(PRICE, [theirs]), await order(2 * PRICE, [ours, ours])]).toEqual(
      Array(3).fill("failed"),
    );
    const node = start();
    expect(await Promise.all([order(PRICE, [ours], node), order(PRICE, [ours], node)])).toEqual(["paid", "unknown"]);
    expect([await order(PRICE, [ours]), bank.balance("shop")]).toEqual(["failed", 100_000]);
  });
});

test("with no claim of the customer's own, the money goes to its profile's address after a minute", async () => {
  const { clock, customer, relay, failed, refunds, settled } = await refundScene();
  const order = await failed();
  const content = JSON.stringify({ lud16: refundAddress(order.id, "home") });
  relay.add(CUSTOMER.sign({ kind: 0, tags: [], content, created_at: toSeconds(clock.now()) }));
  customer.claim(order, refundAddress(order.id, "stranger"), STRANGER);
  await clock.advance(MINUTE);
  expect(refunds()).toEqual([]);
  expect([await settled(order), refunds()]).toEqual([[REFUNDED], ["5000 to home"]]);
});

test("a claim that comes much later is paid at once, if it is for the right amount", async () => {
  const { world, clock, customer, failed, refunds, settled } = await refundScene();
  const order = await failed();
  for (const to of ["nonsense", refundInvoice(world.bank, order.id, PRICE + 1000)]) customer.claim(order, to);
  await clock.advance(10 * MINUTE);
  expect(await settled(order)).toEqual([OWED]);
  customer.claim(order, refundInvoice(world.bank, order.id, PRICE));
  expect(await world.until(() => refunds().length > 0)).toBeLessThan(3 * SECOND);
});

test("a payment that comes late is refunded, but a job that is cancelled during its run waits", async () => {
  const { world, customer, billed, pay, running, settled } = await refundScene();
  const late = await billed({ claims: "invoice" });
  customer.cancel(late);
  await world.until(() => late.outcomes.length > 0);
  pay(late);
  const { order } = await running({ price: PRICE, paysAfter: 0, duration: MINUTE, claims: "invoice" });
  await world.until(() => order.answers.some(({ type }) => type === "processing"));
  customer.cancel(order);
  expect([await settled(late), await settled(order)]).toEqual([[REFUNDED], [`owed ${PRICE} The job was cancelled.`]]);
  expect(order.outcomes[0]?.text).toContain("You are owed 5000 msats. They go once the operator agrees");
});

test("after a restore, a refund to an address is not repeated by another node with the same wallet", async () => {
  const { world, customer, failed, refunds, settled } = await refundScene({ wallets: ["shop", "shop"] });
  const [first, second] = world.nodes;
  second.kill();
  const order = await failed();
  const backup = world.disk.backUp();
  await settled(order);
  customer.claim(order, refundAddress(order.id));
  expect(await settled(order)).toEqual([REFUNDED]);
  first.kill();
  const restored = world.restore(await backup);
  await world.clock.advance(SECOND);
  await restored;
  for (const host of [...world.pools, second]) host.start();
  expect([await settled(order), refunds()]).toEqual([[REFUNDED], ["5000 to customer"]]);
});

test("after a restore, a debt that was settled by hand is not refunded", async () => {
  const { world, customer, failed, refunds, settled } = await refundScene();
  const order = await failed();
  const backup = world.disk.backUp();
  await settled(order);
  const settling = world.pools[0]?.refunds.settleByHand(order.id, [readInvoice(order.bills[0]?.bolt11 ?? "").hash]);
  expect(await settled(order)).toEqual([REFUNDED]);
  await settling;
  const restored = world.restore(await backup);
  await world.clock.advance(SECOND);
  await restored;
  for (const host of world.pools) host.start();
  customer.claim(order, refundAddress(order.id));
  expect([await settled(order), refunds()]).toEqual([[REFUNDED], []]);
});

test("after a restore, a refund is booked again even if its claim has expired since", async () => {
  const { world, customer, failed, refunds, settled } = await refundScene();
  const order = await failed();
  const backup = world.disk.backUp();
  await settled(order);
  const description = `Refund of job ${order.id}`;
  customer.claim(order, world.bank.issue("customer", { msats: PRICE, description, ttl: MINUTE }).bolt11);
  expect(await settled(order)).toEqual([REFUNDED]);
  const restored = world.restore(await backup);
  await world.clock.advance(SECOND);
  await restored;
  for (const host of world.pools) host.start();
  expect([await settled(order), refunds(), world.bank.repeats]).toEqual([[REFUNDED], ["5000 to customer"], []]);
});

test("a dead relay does not hold up the search for each claim", async () => {
  const { world, clock, customer, refunds } = await refundScene({ deadRelay: true });
  await clock.advance(MINUTE);
  for (let count = 0; count < 24; count++) customer.ask({ price: PRICE, fails: true, paysAfter: 0, claims: "invoice" });
  await world.until(() => refunds().length > 0);
  expect(await world.until(() => refunds().length === 24, 2 * MINUTE)).toBeLessThan(15 * SECOND);
});

test("an amount above the bill waits for the operator", async () => {
  const { world, customer, billed, pay, settled } = await refundScene();
  const order = await billed({ fails: true });
  // The bank sends what its own copy of the invoice says.
  const issued = world.bank.find("shop", readInvoice(order.bills[0]?.bolt11 ?? "").hash);
  Object.assign(issued?.invoice ?? {}, { msats: PRICE + 1000 });
  pay(order);
  customer.claim(order, refundAddress(order.id));
  expect(await settled(order)).toEqual(["owed 6000 The job failed."]);
  expect(order.outcomes[0]?.text).toContain("You are owed 6000 msats. They go once the operator agrees");
});

test("refunds stop at the day's limit on fees, and go on a day later", async () => {
  const { world, failed, settled, sleepFor } = await refundScene({}, { refundFeeMsatsPerDay: 3000 });
  world.fee = 2000;
  const ledgers = [];
  let order;
  for (let count = 0; count < 3; count++) {
    order = await failed({ claims: "address" });
    ledgers.push(...(await settled(order)));
  }
  expect(ledgers).toEqual([REFUNDED, REFUNDED, OWED]);
  await sleepFor(24 * HOUR);
  expect(await settled(order as Order)).toEqual([REFUNDED]);
});

test("refunds that are in flight count against the day's limit on fees, however long they stall", async () => {
  const { world, clock, customer, refunds, setWalletFaults } = await refundScene({}, { refundFeeMsatsPerDay: 15_000 });
  world.fee = 10_000;
  setWalletFaults({ route: () => ({ delay: 4 * MINUTE }) });
  for (let count = 0; count < 6; count++) customer.ask({ price: PRICE, fails: true, paysAfter: 0, claims: "address" });
  await clock.advance(8 * MINUTE);
  expect(refunds()).toHaveLength(2);
});

test("a fee that the wallet does not tell counts as the most that a refund may cost", async () => {
  const { failed, settled, setWalletFaults } = await refundScene({ dialect: "lnbits" }, { refundFeeMsatsPerDay: 3000 });
  let paying = false;
  setWalletFaults({
    refuse(method) {
      const refused = paying && method === "lookup_invoice";
      paying = method === "pay_invoice";
      return refused ? "RATE_LIMITED" : undefined;
    },
  });
  expect(await settled(await failed({ claims: "address" }))).toEqual([REFUNDED]);
  expect(await settled(await failed({ claims: "address" }))).toEqual([OWED]);
});

test.for([undefined, "nip44"] as const)("a customer who pays late is told what it is owed (%s)", async (scheme) => {
  const { world, customer, billed, pay } = await refundScene();
  const order = await billed({ scheme });
  customer.cancel(order);
  await world.until(() => order.outcomes.length > 0);
  pay(order);
  await world.until(() => order.answers.at(-1)?.type === "refund-owed", MINUTE);
  expect(order.answers.at(-1)?.text).toContain("after the job had ended. You are owed 5000 msats. They go to");
  expect(order.outcomes).toHaveLength(1);
});

test.for([
  ["fails", { fails: true }],
  ["fails after asking for more", { fails: true, extra: 2000 }],
] as const)("a node gets its money back for a sub-job that %s", async ([, script]) => {
  const { world, clock, customer, refunds } = await refundScene({ wallets: ["shop", "rival"] });
  const order = customer.ask({ scheme: "nip44", buys: { price: PRICE, budget: 20_000, ...script } });
  await clock.advance(MINUTE);
  const sales = salesOf(world.bank);
  expect(refunds()).toEqual([`${PRICE + (script.extra ?? 0)} to ${sales[0]?.from}`]);
  expect(order.outcomes).toMatchObject([{ text: expect.not.stringContaining("owed") }]);
});

test.for([
  [10_000, true],
  [10_001, false],
] as const)("an invoice whose route costs %i msats is tried: %s", async ([fee, expected]) => {
  const { world, customer, failed, settled, setWalletFaults } = await refundScene();
  const order = await failed();
  const route = vi.fn(() => ({ fails: true }));
  setWalletFaults({ route });
  const { prefix, words } = bech32.decode(refundInvoice(world.bank, order.id, PRICE) as `${string}1${string}`, false);
  // BOLT 11's `r` field: a hop has a key, a channel, and then its base fee. The field goes after the timestamp.
  const hop = Buffer.alloc(51);
  hop.writeUInt32BE(fee, 41);
  const hint = bech32.toWords(hop);
  customer.claim(
    order,
    bech32.encode(prefix, words.toSpliced(7, 0, 3, hint.length >> 5, hint.length % 32, ...hint), false),
  );
  await settled(order);
  expect(route.mock.calls.length > 0).toBe(expected);
});
