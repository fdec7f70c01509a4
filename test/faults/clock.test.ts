import { describe, expect, test, vi } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../src/base/clock.js";
import { EarlierAnswers } from "../../src/pool/intake/earlier-answers.js";
import { AWAY, PRICE, sellingScene } from "../payments/scene.js";
import { refundAddress } from "../simulation/world/refunds.js";
import { RAN_AGAIN, RAN_ONCE, scene } from "./scene.js";

describe.for([2 * HOUR, -2 * HOUR, 30 * DAY, -30 * DAY])("when the pool's clock steps by %i ms", (step) => {
  test.for([1, 2])("running jobs go on, and waiting ones stay, with %i processes", async (pools) => {
    const { world, clock, customer, running, outcome } = await scene({ pools, nodes: 1 });
    const { order } = await running({ service: "serial", duration: 10 * SECOND });
    const waiting = customer.ask({ service: "serial", ttl: MINUTE });
    await clock.advance(SECOND);
    world.stepPoolClock(step);
    expect([await outcome(order), await outcome(waiting)]).toEqual([RAN_ONCE, RAN_ONCE]);
  });

  test("a dead node's job is offered again as soon as ever", async () => {
    const { world, clock, running, run, outcome } = await scene({ pools: 2 });
    const { order, host } = await running({ duration: 10 * SECOND });
    host.kill();
    await clock.advance(SECOND);
    world.stepPoolClock(step);
    const steppedAt = clock.now();
    expect((await run(order, 2)).at - steppedAt).toBeLessThan(20 * SECOND);
    expect(await outcome(order)).toEqual(RAN_AGAIN);
  });

  test("and back, no request, payment or finished job is lost", async () => {
    const { world, clock, customer, billed, pay, outcome, ledgerOf } = await sellingScene();
    const [done, sale] = [customer.ask(), await billed()];
    await outcome(done);
    world.stepPoolClock(step);
    const meanwhile = customer.ask();
    await clock.advance(2 * MINUTE);
    world.stepPoolClock(-step);
    pay(sale);
    expect([await outcome(sale), await outcome(meanwhile)]).toEqual([RAN_ONCE, RAN_ONCE]);
    expect(await ledgerOf(sale)).toEqual([`earned ${PRICE}`]);
    expect(await world.disk.inspect((tables) => tables.jobs.known([done.id]))).toContain(done.id);
  });
});

test.for([2 * HOUR, -2 * HOUR])("a pool whose clock is off by %i ms goes by its customer's", async (step) => {
  const { world, clock, customer, relay, outcome } = await scene();
  world.stepPoolClock(step);
  await clock.advance(MINUTE);
  const order = customer.ask({ ttl: MINUTE });
  expect(await outcome(order)).toEqual(RAN_ONCE);
  const [result] = relay.stored({ ids: [order.outcomes[0].id] });
  expect(result.created_at - order.event.created_at).toBeOneOf([0, 1]);
});

test("a pool that was stopped while its clock was fast reads what it missed, and resumes what it left", async () => {
  const { world, clock, customer, pool, running, outcome } = await scene();
  world.stepPoolClock(2 * HOUR);
  await clock.advance(2 * MINUTE);
  const { order, host } = await running({ duration: 10 * SECOND });
  pool.kill();
  host.kill();
  world.stepPoolClock(-2 * HOUR);
  const missed = customer.ask();
  await clock.advance(10 * MINUTE);
  pool.start();
  await world.until(() => order.outcomes.length > 0, 15 * MINUTE);
  expect([await outcome(missed), await outcome(order)]).toEqual([RAN_ONCE, RAN_AGAIN]);
});

test("a stored request that is being read when the clock steps forward does not count as expired", async () => {
  const { world, customer, pool, outcome } = await scene();
  pool.kill();
  const order = customer.ask({ addressed: true });
  const { find } = EarlierAnswers.prototype;
  const lookUp = vi.spyOn(EarlierAnswers.prototype, "find").mockImplementation(function (
    this: EarlierAnswers,
    ...rest
  ) {
    if (rest[0].some(({ event }) => event.id === order.id)) {
      lookUp.mockRestore();
      world.stepPoolClock(2 * HOUR);
    }
    return find.apply(this, rest);
  });
  pool.start();
  expect(await outcome(order)).toEqual(RAN_ONCE);
});

test("a pool reads what it missed once its clock is right again, also if its database's clock never stepped", async () => {
  const { clock, customer, pool, relay, outcome } = await scene();
  pool.stepClock(2 * HOUR);
  relay.restart();
  const missed = customer.ask();
  await clock.advance(5 * MINUTE);
  pool.stepClock(-2 * HOUR);
  expect(await outcome(missed)).toEqual(RAN_ONCE);
});

describe.for([20 * MINUTE, 2 * HOUR, 20 * HOUR])("a pool whose clock stays fast by %i ms answers a request", (lead) => {
  async function fastScene() {
    const staged = await scene();
    staged.world.stepPoolClock(lead);
    await staged.outcome(staged.customer.ask());
    return staged;
  }

  test("that was sent while its relay was away", async () => {
    const { customer, relay, outcome } = await fastScene();
    relay.restart();
    expect(await outcome(customer.ask({ ttl: 5 * MINUTE }))).toEqual(RAN_ONCE);
  });

  test("that was sent after its relay had silently dropped the subscription", async () => {
    const { customer, relay, outcome } = await fastScene();
    relay.forgetSubscriptions();
    expect(await outcome(customer.ask())).toEqual(RAN_ONCE);
  });

  test("that was sent while it was stopped", async () => {
    const { clock, customer, pool, outcome } = await fastScene();
    pool.kill();
    const missed = customer.ask({ ttl: 15 * MINUTE });
    await clock.advance(10 * MINUTE);
    pool.start();
    expect(await outcome(missed)).toEqual(RAN_ONCE);
  });
});

test("a pool whose clock jumped ahead while it was stopped reads what it missed once a new request shows that", async () => {
  const { world, clock, customer, pool, outcome } = await scene();
  pool.kill();
  world.stepPoolClock(2 * HOUR);
  const missed = customer.ask();
  pool.start();
  await clock.advance(MINUTE);
  customer.ask();
  expect(await outcome(missed)).toEqual(RAN_ONCE);
});

test("a refund whose order was lost is sent again in time, though the clock has stepped back since", async () => {
  const { world, clock, customer, node, ledgerOf } = await sellingScene();
  world.stepPoolClock(2 * HOUR);
  const order = customer.ask({ price: PRICE, paysAfter: 0, fails: true });
  await world.until(() => order.outcomes.length > 0);
  node.process?.freeze();
  customer.claim(order, refundAddress(order.id, "customer"));
  await clock.advance(5 * SECOND);
  world.stepPoolClock(-2 * HOUR);
  node.kill();
  node.start();
  await clock.advance(5 * MINUTE);
  expect(await ledgerOf(order)).toEqual(["refunded 5000"]);
});

test("a step moves every time in an open job's record", async () => {
  const { world, clock, customer, setWalletFaults } = await sellingScene();
  setWalletFaults(AWAY);
  const order = customer.ask({ price: PRICE, ttl: DAY });
  await clock.advance(12 * SECOND);
  const timesOf = async () => {
    const { record } = await world.disk.inspect((tables) => tables.jobs.find(order.id));
    return [record.receivedAt, record.expiresAt, record.mayRunUntil, record.unpricedSince];
  };
  const before = await timesOf();
  world.stepPoolClock(HOUR);
  await clock.advance(2 * SECOND);
  expect((await timesOf()).map((time, index) => time - before[index])).toEqual(
    before.map(() => expect.closeTo(HOUR, -3)),
  );
});
