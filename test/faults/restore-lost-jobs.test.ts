import { describe, expect, test } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../src/base/clock.js";
import { AWAY, PRICE, sellingScene } from "../payments/scene.js";
import { refundAddress, refundsOf } from "../simulation/world/refunds.js";
import { RAN_ONCE } from "./scene.js";

describe("a paid job whose request is only on a relay that is down after a restore", () => {
  async function restored(ttl?: number) {
    const staged = await sellingScene({ relays: 2 });
    const { world, clock, customer, pool, pay, ledgerOf } = staged;
    const [source] = world.relays;
    const backup = await world.disk.backUp();
    const order = customer.send(customer.draft({ price: PRICE, ttl }), [source]);
    await world.until(() => order.answers[0]?.relays.size === 2);
    await world.restore(backup);
    pay(order);
    source.faults.handshake = "reset";
    pool.start();
    customer.claim(order, refundAddress(order.id, "customer"));
    await clock.advance(ttl ? 30 * MINUTE : 4 * MINUTE);
    expect(order.published).toEqual([]);
    const view = async () => [
      order.published.map(({ text }) => text),
      await ledgerOf(order),
      refundsOf(world.bank).length,
    ];
    return { ...staged, order, backup, source, view };
  }
  const ERROR = [expect.stringContaining("lost this job")];

  test("is not refunded by a node meanwhile", async () => {
    const { world, clock, pool, order, backup, source, ledgerOf } = await restored();
    expect(await ledgerOf(order)).toEqual([expect.stringMatching(/^owed 5000/)]);
    await world.restore(backup);
    source.faults = {};
    pool.start();
    await clock.advance(5 * MINUTE);
    expect([order.outcomes.map(({ type }) => type), await ledgerOf(order), refundsOf(world.bank).length]).toEqual([
      ["result"],
      ["earned 5000"],
      0,
    ]);
  });

  test("gets an error and its refund if it has expired there when that comes back", async () => {
    const { clock, source, view } = await restored(20 * MINUTE);
    source.faults = {};
    await clock.advance(5 * MINUTE);
    expect(await view()).toEqual([ERROR, ["refunded 5000"], 1]);
  });

  test("gets them a day after the restore if that never comes back, though the pool restarts", async () => {
    const { clock, pool, node, view } = await restored(20 * MINUTE);
    for (const hours of [12, 11]) {
      await clock.advance(hours * HOUR);
      pool.kill();
      pool.start();
    }
    await clock.advance(20 * MINUTE);
    node.kill();
    expect(await view()).toEqual([[], [expect.stringMatching(/^owed 5000/)], 0]);
    await clock.advance(40 * MINUTE);
    expect(await view()).toEqual([ERROR, ["owed 5000 The job failed."], 0]);
    node.start();
    await clock.advance(5 * MINUTE);
    expect(await view()).toEqual([ERROR, ["refunded 5000"], 1]);
  });
});

test.for([
  ["is down for 70 minutes", 0, 70 * MINUTE, { handshake: "reset" }],
  ["is down when the pool starts two days later", 2 * DAY, 3 * MINUTE, { handshake: "reset" }],
  ["hangs", 0, 5 * MINUTE, { hung: true }],
  ["refuses to be read", 0, 5 * MINUTE, { refuseFilter: () => "auth-required: who are you?" }],
  ["answers with errors", 0, 5 * MINUTE, { refuseFilter: () => "error: try later" }],
] as const)(
  "a delivered result gets no error or refund, if the only relay with it %s",
  async ([, later, away, faults]) => {
    const { world, clock, customer, pool, node, outcome, ledgerOf } = await sellingScene({ relays: 2 });
    const [source, strict] = world.relays;
    strict.faults.refuseEvent = ({ kind }) => (kind === 6003 ? "blocked: no results" : undefined);
    const backup = await world.disk.backUp();
    const order = customer.send(customer.draft({ price: PRICE, paysAfter: 0 }), [source]);
    await outcome(order);
    await world.restore(backup);
    node.kill();
    await clock.advance(later);
    source.faults = { ...faults };
    for (const host of [pool, node]) host.start();
    customer.claim(order, refundAddress(order.id, "customer"));
    await clock.advance(away);
    source.faults = {};
    await clock.advance(15 * MINUTE);
    expect([await outcome(order), await ledgerOf(order), refundsOf(world.bank)]).toEqual([
      RAN_ONCE,
      ["earned 5000"],
      [],
    ]);
  },
);

test("an invoice that only an absent relay has is found when that is back, though the pool has restarted", async () => {
  const { world, clock, customer, pool, pay, outcome } = await sellingScene({ relays: 2 });
  const [source, other] = world.relays;
  other.faults.refuseEvent = () => "restricted: members only";
  const backup = await world.disk.backUp();
  const order = customer.send(customer.draft({ price: PRICE }), [source]);
  await world.until(() => order.bills.length > 0);
  await world.restore(backup);
  pay(order);
  source.faults.handshake = "reset";
  for (const _ of [1, 2]) {
    pool.kill();
    pool.start();
    await clock.advance(40 * MINUTE);
  }
  source.faults = {};
  expect(await outcome(order)).toEqual(RAN_ONCE);
});

test("a failed job whose request has expired is refunded once the relay with its error is back", async () => {
  const { world, clock, customer, pool, outcome, ledgerOf } = await sellingScene({ relays: 2 });
  const [source, other] = world.relays;
  other.faults.refuseEvent = ({ tags }) =>
    tags.some(([, status]) => status === "payment-required") ? undefined : "blocked: no";
  const backup = await world.disk.backUp();
  const order = customer.send(customer.draft({ price: PRICE, paysAfter: 0, fails: true, ttl: 3 * MINUTE }), [source]);
  await outcome(order);
  await world.restore(backup);
  await clock.advance(2 * MINUTE);
  source.faults.handshake = "reset";
  pool.start();
  customer.claim(order, refundAddress(order.id, "customer"));
  await clock.advance(8 * MINUTE);
  source.faults = {};
  await clock.advance(10 * MINUTE);
  expect([order.outcomes.length, await ledgerOf(order)]).toEqual([1, ["refunded 5000"]]);
});

test.for([true, false])(
  "a result that only the relay in the relays tag has is found (the backup has the job: %s)",
  async (stored) => {
    const { world, clock, customer, pool, outcome, ledgerOf } = await sellingScene({ relays: 2, outsideRelay: true });
    const [ours, theirs] = world.relays;
    ours.faults.refuseEvent = ({ kind }) => (kind === 6003 ? "blocked: no results" : undefined);
    let backup = await world.disk.backUp();
    const order = customer.send(customer.draft({ price: PRICE, paysAfter: 0, duration: 4000, relays: [theirs.url] }), [
      ours,
    ]);
    await clock.advance(2000);
    if (stored) backup = await world.disk.backUp();
    await outcome(order);
    await world.restore(backup);
    pool.start();
    expect([await outcome(order), await ledgerOf(order)]).toEqual([RAN_ONCE, ["earned 5000"]]);
  },
);

describe("a delivered result that none of the answering relays has gets no error or refund", () => {
  async function restoreAndClaim({ world, clock, customer, pool, outcome, ledgerOf }, order, backup, meanwhile) {
    await outcome(order);
    await world.restore(backup);
    await clock.advance(5 * MINUTE);
    await meanwhile(() => pool.start());
    customer.claim(order, refundAddress(order.id, "customer"));
    await clock.advance(10 * MINUTE);
    expect([await outcome(order), await ledgerOf(order), refundsOf(world.bank)]).toEqual([
      RAN_ONCE,
      ["earned 5000"],
      [],
    ]);
  }
  const refuseResults = ({ kind }) => (kind === 6003 ? "blocked: no results" : undefined);

  test.for([undefined, "nip44"])("if it is on the relay that its expired request had named (%s)", async (scheme) => {
    const staged = await sellingScene({ relays: 2, outsideRelay: true });
    const { world, customer } = staged;
    const [ours, theirs] = world.relays;
    ours.faults.refuseEvent = refuseResults;
    const backup = await world.disk.backUp();
    const spec = { price: PRICE, paysAfter: 0, relays: [theirs.url], ttl: 4 * MINUTE, scheme };
    await restoreAndClaim(staged, customer.send(customer.draft(spec), [ours]), backup, (start) => start());
  });

  test("if its relay had been dead for a day at the backup, and is briefly down again", async () => {
    const staged = await sellingScene({ relays: 2 });
    const { world, clock, customer } = staged;
    const [source, strict] = world.relays;
    strict.faults.refuseEvent = refuseResults;
    source.faults.handshake = "reset";
    source.restart();
    await clock.advance(25 * HOUR);
    const backup = await world.disk.backUp();
    source.faults = {};
    await clock.advance(2 * MINUTE);
    await restoreAndClaim(
      staged,
      customer.send(customer.draft({ price: PRICE, paysAfter: 0 }), [source]),
      backup,
      async (start) => {
        source.faults.handshake = "reset";
        start();
        await clock.advance(5 * MINUTE);
        source.faults = {};
      },
    );
  });
});

test("a run that was cancelled before a restored pool had found its payment waits for the operator after another restore", async () => {
  const { world, clock, customer, pool, setWalletFaults, outcome } = await sellingScene();
  const order = customer.ask({ price: PRICE, paysAfter: SECOND, duration: MINUTE, claims: "address" });
  await world.until(() => order.bills.length > 0);
  const backup = await world.disk.backUp();
  await clock.advance(5 * SECOND);
  await world.restore(backup);
  setWalletFaults(AWAY);
  pool.start();
  await clock.advance(5 * SECOND);
  customer.cancel(order);
  await outcome(order);
  await world.restore(backup);
  setWalletFaults({});
  pool.start();
  customer.claim(order, refundAddress(order.id, "customer"));
  await clock.advance(5 * MINUTE);
  const debts = await world.disk.inspect((tables) => tables.payments.ofJob(order.id));
  expect([debts, refundsOf(world.bank)]).toMatchObject([[{ state: "owed", automatic: false }], []]);
});
