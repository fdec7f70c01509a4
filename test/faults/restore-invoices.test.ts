import { describe, expect, test } from "vitest";
import { HOUR, MINUTE } from "../../src/base/clock.js";
import { AWAY, PRICE, sellingScene } from "../payments/scene.js";
import { RAN_ONCE } from "./scene.js";

describe("a paid result that one of two relays has refused, and that a restored backup does not know", () => {
  /** Sends the request to one relay, and restores the backup before the pool has judged the delivery. */
  async function restored(reads: "strict" | "holder") {
    const staged = await sellingScene({ relays: 2 });
    const { world, customer } = staged;
    const [strict, holder] = world.relays;
    strict.faults.refuseEvent = ({ kind }) => (kind === 6003 ? "blocked: no results" : undefined);
    const backup = await world.disk.backUp();
    const relays = [{ strict, holder }[reads]];
    const order = customer.send(customer.draft({ price: PRICE, paysAfter: 0 }), relays);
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

  test("is owed if the customer has deleted its request on both relays, since it may read either", async () => {
    const { clock, pool, customer, order, ledgerOf } = await restored("strict");
    customer.cancel(order);
    pool.start();
    await clock.advance(MINUTE);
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
  async function restored(paid: boolean) {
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
    await clock.advance(MINUTE);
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

  test("ends in an error that says what is owed, if its payment has been booked as a debt meanwhile", async () => {
    const { order, outcome, ledgerOf } = await restored(true);
    expect(order.bills).toHaveLength(1);
    expect(await outcome(order)).toEqual({ error: expect.stringContaining("You are owed 5000 msats") });
    expect(await ledgerOf(order)).toEqual([expect.stringMatching(/^owed 5000/)]);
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
