import { describe, expect, test } from "vitest";
import { HOUR, MINUTE, SECOND, toSeconds } from "../../src/base/clock.js";
import { FEEDBACK } from "../../src/nip90/kinds.js";
import { INVOICE_TOPIC } from "../../src/nip90/reply-events.js";
import { outcomeAmong } from "../../src/pool/jobs/recovery.js";
import { AWAY, PRICE, sellingScene } from "../payments/scene.js";
import { POOL } from "../simulation/world/keys.js";
import { refundAddress, refundsOf } from "../simulation/world/refunds.js";
import { RAN_ONCE } from "./scene.js";

/** Longer than a restored pool waits for a relay. */
const PAST_THE_WAIT = 3 * MINUTE;
const NO_RESULTS = { refuseEvent: ({ kind }: { kind: number }) => (kind === 6003 ? "blocked: no results" : undefined) };

describe("a paid result that one of two relays has refused, and that a restored backup does not know", () => {
  /** Sends the request to one relay, and restores the backup before the pool has judged the delivery. */
  async function restored(reads: "strict" | "holder", paysAfter = 0) {
    const staged = await sellingScene({ relays: 2 });
    const { world, customer } = staged;
    const [strict, holder] = world.relays;
    strict.faults.refuseEvent = ({ kind }) => (kind === 6003 ? "blocked: no results" : undefined);
    const backup = await world.disk.backUp();
    const relays = [{ strict, holder }[reads]];
    const order = customer.send(customer.draft({ price: PRICE, paysAfter }), relays);
    await world.until(() => order.published.length > 0);
    await world.restore(backup);
    return { ...staged, order, relays };
  }

  test("ends in an error and is owed, if its request is too old for the backlog", async () => {
    const { clock, pool, order, outcome, ledgerOf } = await restored("strict");
    await clock.advance(2 * HOUR);
    pool.start();
    expect(await outcome(order)).toEqual({ error: expect.stringContaining("refused its result") });
    expect(await ledgerOf(order)).toEqual([expect.stringMatching(/^owed 5000/)]);
  });

  test("has its error dated no earlier than the result, though the clock was slow while the job was recovered", async () => {
    const { world, clock, pool, order, outcome, ledgerOf } = await restored("strict", 5 * SECOND);
    world.stepPoolClock(-2 * HOUR);
    pool.start();
    await clock.advance(SECOND);
    world.stepPoolClock(2 * HOUR);
    expect(await outcome(order)).toEqual({ error: expect.stringContaining("refused its result") });
    const answers = world.relays.flatMap((relay) => relay.stored({ "#e": [order.id] }));
    expect(outcomeAmong(answers)?.kind).toBe(FEEDBACK);
    expect(await ledgerOf(order)).toEqual([expect.stringMatching(/^owed 5000/)]);
  });

  test("is owed if the customer has deleted its request on both relays, since it may read either", async () => {
    const { clock, pool, customer, order, ledgerOf } = await restored("strict");
    customer.cancel(order);
    pool.start();
    await clock.advance(MINUTE);
    expect(await ledgerOf(order)).toEqual([expect.stringContaining("owed 5000")]);
  });

  test("is owed once the strict relay, which has the deletion and was down at the start, is back", async () => {
    const { clock, pool, customer, order, relays, ledgerOf } = await restored("strict");
    customer.cancel(order, relays);
    relays[0].faults.handshake = "reset";
    pool.start();
    await clock.advance(PAST_THE_WAIT);
    relays[0].faults.handshake = undefined;
    await clock.advance(2 * MINUTE);
    expect(await ledgerOf(order)).toEqual([expect.stringContaining("owed 5000")]);
  });

  test("waits for the operator, and says so, if the wallet confirms the payment only after the error", async () => {
    const { world, clock, pool, order, outcome, setWalletFaults } = await restored("strict");
    setWalletFaults(AWAY);
    pool.start();
    await outcome(order);
    setWalletFaults({});
    await world.until(() => order.answers.some(({ type }) => type === "refund-owed"));
    await clock.advance(MINUTE);
    expect(order.answers.at(-1)?.text).toContain("once the operator agrees");
  });

  test.for([
    { reads: "strict", state: "owed" },
    { reads: "holder", state: "earned" },
  ] as const)("is $state if the customer has deleted its request from the $reads relay", async ({ reads, state }) => {
    const { clock, pool, customer, order, relays, ledgerOf } = await restored(reads);
    customer.cancel(order, relays);
    pool.start();
    await clock.advance(MINUTE);
    expect(await ledgerOf(order)).toEqual([expect.stringContaining(`${state} 5000`)]);
  });
});

describe("an invoiced job whose request is only on a relay that is down when the restored pool starts", () => {
  async function restored(paid: boolean, settled = false) {
    const staged = await sellingScene({ relays: 2 });
    const { world, clock, customer, pool, pay } = staged;
    const [source] = world.relays;
    const backup = await world.disk.backUp();
    const order = customer.send(customer.draft({ price: PRICE }), [source]);
    await world.until(() => order.answers[0]?.relays.size === 2);
    await world.restore(backup);
    if (paid) pay(order);
    source.faults.handshake = "reset";
    pool.start();
    await clock.advance(PAST_THE_WAIT);
    const debts = settled ? await world.disk.inspect((tables) => tables.payments.ofJob(order.id)) : [];
    for (const { hash } of debts)
      await Promise.all([pool.refunds.settleByHand(order.id, [hash]), clock.advance(SECOND)]);
    source.faults = {};
    await clock.advance(2 * MINUTE);
    return { ...staged, order };
  }

  test("runs once that invoice is paid", async () => {
    const { order, pay, outcome, ledgerOf } = await restored(false);
    expect(order.bills).toHaveLength(1);
    pay(order);
    expect(await outcome(order)).toEqual(RAN_ONCE);
    expect(await ledgerOf(order)).toEqual(["earned 5000"]);
  });

  test("runs once, if its payment has been booked as a debt meanwhile", async () => {
    const { order, outcome, ledgerOf } = await restored(true);
    expect(await outcome(order)).toEqual(RAN_ONCE);
    expect(order.bills).toHaveLength(1);
    expect(await ledgerOf(order)).toEqual(["earned 5000"]);
  });

  test("ends in an error, if the operator has settled that debt meanwhile", async () => {
    const { order, outcome, ledgerOf } = await restored(true, true);
    expect(await outcome(order)).toEqual({ error: expect.stringContaining("refunds its payment") });
    expect(order.bills).toHaveLength(1);
    expect(await ledgerOf(order)).toEqual(["refunded 5000"]);
  });
});

test("a restored pool that is killed before it has found its invoices looks for them again", async () => {
  const { world, clock, customer, pool, relay, outcome, ledgerOf } = await sellingScene();
  const backup = await world.disk.backUp();
  const order = customer.ask({ price: PRICE, paysAfter: 0 });
  await outcome(order);
  await world.restore(backup);
  await clock.advance(2 * HOUR);
  relay.faults.refuseFilter = (filter) => (filter["#t"] ? "error: try later" : undefined);
  pool.start();
  await clock.advance(MINUTE);
  pool.kill();
  relay.faults = {};
  pool.start();
  await clock.advance(MINUTE);
  expect(await ledgerOf(order)).toEqual(["earned 5000"]);
});

test("a job that is paid afterwards gets one invoice, if the backup was made while the wallet was away", async () => {
  const { world, clock, customer, pool, ledgerOf, setWalletFaults } = await sellingScene({ relays: 2 });
  setWalletFaults(AWAY);
  const order = customer.ask({ service: "serial", price: PRICE, paysAfter: 0 });
  await world.until(() => order.outcomes.length > 0);
  await clock.advance(5 * SECOND);
  const backup = await world.disk.backUp();
  setWalletFaults({});
  await world.until(() => order.bills.length > 0);
  await clock.advance(MINUTE);
  expect(await ledgerOf(order)).toEqual(["earned 5000"]);
  await world.restore(backup);
  pool.start();
  await clock.advance(5 * MINUTE);
  expect({ paid: order.bills.map(({ paid }) => paid), ledger: await ledgerOf(order) }).toEqual({
    paid: [true],
    ledger: ["earned 5000"],
  });
});

test("a job that was retried after the backup, and has its result, is not refunded", async () => {
  const { world, clock, customer, pool, ledgerOf } = await sellingScene({ relays: 2 });
  for (const relay of world.relays) relay.faults = { ...NO_RESULTS };
  const order = customer.ask({ price: PRICE, paysAfter: 0 });
  await world.until(() => order.outcomes.length > 0);
  await clock.advance(5 * SECOND);
  const backup = await world.disk.backUp();
  for (const relay of world.relays) relay.faults = {};
  await Promise.all([pool.admin.retry(order.id), clock.advance(MINUTE)]);
  expect(order.outcomes.at(-1)?.type).toBe("result");
  expect(await ledgerOf(order)).toEqual(["earned 5000"]);
  await world.restore(backup);
  pool.start();
  await clock.advance(MINUTE);
  customer.claim(order, refundAddress(order.id, "customer"));
  await clock.advance(4 * MINUTE);
  expect([await ledgerOf(order), refundsOf(world.bank).length]).toEqual([["earned 5000"], 0]);
});

test.for([undefined, "nip44"] as const)(
  "a paid ContextVM call (%s) that ran during the backup is earned",
  async (scheme) => {
    const { world, clock, customer, pool, ledgerOf } = await sellingScene({ relays: 2, tools: true });
    const order = customer.ask({ call: true, scheme, price: PRICE, paysAfter: 0, duration: 20 * SECOND });
    await world.until(() => world.runsOf(order).length > 0);
    await clock.advance(2 * SECOND);
    const backup = await world.disk.backUp();
    await world.until(() => order.outcomes.length > 0);
    await clock.advance(5 * SECOND);
    expect(await ledgerOf(order)).toEqual(["earned 5000"]);
    await world.restore(backup);
    pool.start();
    await clock.advance(10 * MINUTE);
    expect([order.outcomes.length, await ledgerOf(order)]).toEqual([1, ["earned 5000"]]);
  },
);

test("a delivered result is earned once the customer's relay, which alone has it, is back", async () => {
  const { world, clock, customer, pool, outcome, ledgerOf } = await sellingScene({ relays: 2 });
  const [source, strict] = world.relays;
  strict.faults = { ...NO_RESULTS };
  const backup = await world.disk.backUp();
  const order = customer.send(customer.draft({ price: PRICE, paysAfter: 0 }), [source]);
  await outcome(order);
  await world.restore(backup);
  source.faults.handshake = "reset";
  pool.start();
  await clock.advance(PAST_THE_WAIT);
  source.faults = {};
  await clock.advance(3 * MINUTE);
  expect(await outcome(order)).toEqual(RAN_ONCE);
  const before = await ledgerOf(order);
  customer.claim(order, refundAddress(order.id, "customer"));
  await clock.advance(4 * MINUTE);
  expect([before, await ledgerOf(order), refundsOf(world.bank).length]).toEqual([["earned 5000"], ["earned 5000"], 0]);
});

test("the error for an undelivered result says what is owed, if the customer's relay was down at the start", async () => {
  const { world, clock, customer, pool, outcome, ledgerOf } = await sellingScene({ relays: 2 });
  const [strict] = world.relays;
  strict.faults = { ...NO_RESULTS };
  const backup = await world.disk.backUp();
  const order = customer.send(customer.draft({ price: PRICE, paysAfter: 0, claims: "address" }), [strict]);
  await world.until(() => order.published.length > 0);
  await world.restore(backup);
  strict.faults.handshake = "reset";
  pool.start();
  await clock.advance(PAST_THE_WAIT);
  strict.faults = { ...NO_RESULTS };
  expect([await outcome(order), await ledgerOf(order)]).toEqual([
    { error: expect.stringContaining("once the operator agrees") },
    [expect.stringMatching(/^owed 5000/)],
  ]);
});

test("a result that the relay in the relays tag never took is not earned, if the pool starts a day later", async () => {
  const { world, clock, customer, pool, node, outcome, ledgerOf } = await sellingScene({
    relays: 2,
    outsideRelay: true,
  });
  const [ours, theirs] = world.relays;
  theirs.faults.refuseEvent = ({ kind }) => (kind === 6003 ? "rate-limited: slow down" : undefined);
  const backup = await world.disk.backUp();
  const order = customer.send(customer.draft({ price: PRICE, paysAfter: 0, relays: [theirs.url] }), [ours]);
  await world.until(() => order.published.length > 0);
  await world.restore(backup);
  node.kill();
  await clock.advance(25 * HOUR);
  theirs.faults = {};
  pool.start();
  node.start();
  await clock.advance(5 * MINUTE);
  expect([await outcome(order), await ledgerOf(order)]).toEqual([RAN_ONCE, ["earned 5000"]]);
});

test("a paid job over an hour old gets an outcome once the relay with its request is back", async () => {
  const { world, clock, customer, pool, pay, ledgerOf } = await sellingScene({ relays: 2 });
  const [source] = world.relays;
  const backup = await world.disk.backUp();
  const order = customer.send(customer.draft({ price: PRICE }), [source]);
  await world.until(() => order.answers[0]?.relays.size === 2);
  await world.restore(backup);
  pay(order);
  await clock.advance(2 * HOUR);
  source.faults.handshake = "reset";
  pool.start();
  await clock.advance(PAST_THE_WAIT);
  source.faults = {};
  await clock.advance(10 * MINUTE);
  expect({ answers: order.answers.map(({ type }) => type), ledger: await ledgerOf(order) }).toMatchObject({
    answers: expect.arrayContaining([expect.stringMatching(/error|result/)]),
  });
});

test("an invoice is found behind more of them than the answer to one query may hold", async () => {
  const { world, clock, customer, pool, relay, outcome, ledgerOf } = await sellingScene();
  const backup = await world.disk.backUp();
  const order = customer.ask({ price: PRICE, paysAfter: 0 });
  await outcome(order);
  await world.restore(backup);
  await clock.advance(2 * HOUR);
  relay.faults.backlogCap = 100;
  for (let age = 0; age < 1200; age++) {
    const tags = [
      ["t", INVOICE_TOPIC],
      ["e", String(age).padStart(64, "0")],
    ];
    relay.add(
      POOL.sign({ kind: FEEDBACK, tags, content: "x".repeat(60_000), created_at: toSeconds(clock.now()) - age }),
    );
  }
  pool.start();
  await clock.advance(MINUTE);
  expect(await ledgerOf(order)).toEqual(["earned 5000"]);
});
