import { describe, expect, test } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../src/base/clock.js";
import { LIMITS } from "../../src/base/limits.js";
import { RpcError } from "../../src/rpc/rpc-error.js";
import { WALLET_DIALECTS } from "../../src/testing/play-wallet/index.js";
import { RAN_AGAIN, RAN_ONCE } from "../faults/scene.js";
import { SECRET } from "../simulation/world/customer.js";
import { TIMEOUT } from "../simulation/world/runner.js";
import { AWAY, PRICE, sellingScene as sceneOf } from "./scene.js";

describe.each(WALLET_DIALECTS)("with %s", (dialect) => {
  const sellingScene: typeof sceneOf = (shape, limits) => sceneOf({ dialect, ...shape }, limits);

  describe("a payment", () => {
    test("is open, held while its job runs, and then earned", async () => {
      const { billed, ledgerOf, pay, run, outcome } = await sellingScene();
      const order = await billed({ duration: 10 * SECOND });
      expect(await ledgerOf(order)).toEqual([`open ${PRICE}`]);
      pay(order);
      await run(order);
      expect(await ledgerOf(order)).toEqual([`held ${PRICE}`]);
      expect(await outcome(order)).toEqual(RAN_ONCE);
      expect(await ledgerOf(order)).toEqual([`earned ${PRICE}`]);
    });

    test.each([
      [{ fails: true }, "The job failed."],
      [{ padding: 20_000 }, "Every relay refused the result."],
    ])("is owed if its job has no result: %o", async (spec, reason) => {
      const { billed, ledgerOf, outcome, relay } = await sellingScene();
      relay.faults.sizeLimit = { bytes: 16_000, manner: "strfry" };
      const order = await billed({ ...spec, paysAfter: 0 });
      expect(await outcome(order)).toHaveProperty("error");
      expect(await ledgerOf(order)).toEqual([`owed ${PRICE} ${reason}`]);
    });

    test("is owed if its job is cancelled while it runs", async () => {
      const { billed, ledgerOf, run, outcome, customer } = await sellingScene();
      const order = await billed({ duration: MINUTE, paysAfter: 0 });
      await run(order);
      customer.cancel(order);
      expect(await outcome(order)).toHaveProperty("error");
      expect(await ledgerOf(order)).toEqual([`owed ${PRICE} The job was cancelled.`]);
    });

    test("is owed if no runner takes its job within a day", async () => {
      const { billed, ledgerOf, pay, outcome, run, node, sleepFor } = await sellingScene();
      const order = await billed({ duration: MINUTE });
      pay(order);
      await run(order);
      node.kill();
      await sleepFor(DAY);
      expect(await outcome(order)).toEqual({
        error: expect.stringContaining("expired before the job was done. You are owed 5000 msats."),
      });
      expect(await ledgerOf(order)).toEqual([`owed ${PRICE} The job expired.`]);
    });

    test.each([
      [6003, `owed ${PRICE} No relay took the result.`],
      [7000, `earned ${PRICE}`],
    ])("is owed only if it is the result that no relay takes in a day: kind %i", async (refused, line) => {
      const { billed, ledgerOf, pay, relay, clock, sleepFor } = await sellingScene();
      const order = await billed();
      relay.faults.refuseEvent = ({ kind }) => (kind === refused ? "rate-limited: slow down" : undefined);
      pay(order);
      await clock.advance(10 * SECOND);
      await sleepFor(DAY);
      expect(await ledgerOf(order)).toEqual([line]);
    });

    test("is owed if it comes after a cancellation", async () => {
      const { billed, ledgerOf, pay, outcome, customer, clock, world } = await sellingScene();
      const order = await billed();
      customer.cancel(order);
      await outcome(order);
      pay(order);
      await clock.advance(30 * SECOND);
      expect([await ledgerOf(order), world.runs]).toEqual([
        [`owed ${PRICE} The payment came after the job had ended.`],
        [],
      ]);
    });

    test("for a result is earned, even if its node is away until the job is forgotten", async () => {
      const { billed, ledgerOf, pay, node, sleepFor, clock, world } = await sellingScene();
      const order = await billed({ service: "serial" });
      node.kill();
      pay(order);
      await sleepFor(8 * DAY);
      expect(await world.disk.inspect((tables) => tables.jobs.find(order.id))).toBeUndefined();
      node.start();
      await clock.advance(10 * SECOND);
      expect(await ledgerOf(order)).toEqual([`earned ${PRICE}`]);
    });

    test("for a result that no relay took is owed", async () => {
      const { billed, ledgerOf, pay, outcome, relay, clock } = await sellingScene();
      relay.faults.sizeLimit = { bytes: 16_000, manner: "strfry" };
      const order = await billed({ service: "serial", padding: 20_000 });
      await outcome(order);
      pay(order);
      await clock.advance(30 * SECOND);
      expect(await ledgerOf(order)).toEqual([`owed ${PRICE} The payment came after the job had ended.`]);
    });

    test("keeps its job alive past the request's own expiration", async () => {
      const { billed, pay, outcome, clock } = await sellingScene();
      const order = await billed({ ttl: 5 * SECOND, duration: 30 * SECOND });
      await clock.advance(45 * SECOND);
      pay(order);
      expect(await outcome(order)).toEqual(RAN_ONCE);
    });

    test("leaves nothing of an encrypted job in the store, the log or the invoice", async () => {
      const { billed, outcome, world } = await sellingScene();
      expect(await outcome(await billed({ scheme: "nip44", extra: 1000, paysAfter: 0 }))).toEqual(RAN_ONCE);
      expect(JSON.stringify([[...world.disk.texts], world.poolLines, world.bank.payments])).not.toContain(SECRET);
    });
  });

  describe("an invoice", () => {
    test("closes on a lookup after its expiry, which ends its job", async () => {
      const { billed, ledgerOf, outcome, clock, world } = await sellingScene();
      const order = await billed({ ttl: MINUTE });
      await clock.advance(85 * SECOND);
      expect([await ledgerOf(order), order.outcomes]).toEqual([[`open ${PRICE}`], []]);
      expect(await outcome(order)).toEqual({ error: "The invoice expired unpaid." });
      expect([await ledgerOf(order), world.runs]).toEqual([[`closed ${PRICE}`], []]);
    });

    test("stays open while the wallet is away, and what was paid meanwhile is found", async () => {
      const { billed, ledgerOf, pay, outcome, sleepFor, setWalletFaults } = await sellingScene();
      const [paid, unpaid] = [await billed(), await billed()];
      setWalletFaults(AWAY);
      pay(paid);
      await sleepFor(2 * HOUR);
      expect([await ledgerOf(paid), await ledgerOf(unpaid)]).toEqual([[`open ${PRICE}`], [`open ${PRICE}`]]);
      setWalletFaults({});
      expect([await outcome(paid), await outcome(unpaid)]).toEqual([
        RAN_ONCE,
        { error: "The invoice expired unpaid." },
      ]);
    });

    test("is not published if the job is cancelled while the wallet makes it", async () => {
      const { customer, ledgerOf, clock, setWalletFaults } = await sellingScene();
      setWalletFaults({ reply: () => [3 * SECOND] });
      const order = customer.ask({ price: PRICE });
      await clock.advance(SECOND);
      customer.cancel(order);
      await clock.advance(30 * SECOND);
      expect([order.answers, await ledgerOf(order)]).toEqual([[], []]);
    });

    test("is made once the wallet is back, and the job does not run meanwhile", async () => {
      const { customer, clock, setWalletFaults, outcome, world } = await sellingScene();
      setWalletFaults(AWAY);
      const order = customer.ask({ price: PRICE, paysAfter: 0 });
      await clock.advance(12 * SECOND);
      expect([order.answers, world.runs]).toEqual([[], []]);
      setWalletFaults({});
      expect(await outcome(order)).toEqual(RAN_ONCE);
    });

    test("that the wallet does not give costs no result, even at the end of a run's time", async () => {
      const { customer, setWalletFaults, outcome } = await sellingScene();
      setWalletFaults(AWAY);
      const order = customer.ask({ service: "serial", price: PRICE, duration: TIMEOUT - SECOND });
      expect([await outcome(order), order.bills]).toEqual([RAN_ONCE, []]);
    });

    test("is refused past the limit of unpaid ones, for a while", async () => {
      const { billed, customer, pay, outcome, sleepFor } = await sellingScene({}, { unpaidInvoices: 2 });
      const [first] = [await billed(), await billed()];
      const refused = await outcome(customer.ask({ price: PRICE }));
      expect(refused).toEqual({ error: expect.stringContaining("too many unpaid invoices") });
      expect(await outcome(customer.ask())).toEqual(RAN_ONCE);
      pay(first);
      await outcome(first);
      await billed();
      await sleepFor(10 * MINUTE);
      for (let count = 0; count < LIMITS.unpaidInvoices; count++) await billed();
    });
  });

  describe("a job that has been invoiced", () => {
    test.each([
      ["before it ran", { price: PRICE }],
      ["while it ran", { price: 0, extra: 1000 }],
    ])("%s waits for a node with that wallet, and is not invoiced again", async (_, terms) => {
      const { billed, pay, outcome, node, clock, world } = await sellingScene({
        wallets: ["shop", "rival", undefined],
      });
      const others = world.nodes.slice(1);
      for (const other of others) other.kill();
      await clock.advance(SECOND);
      const order = await billed({ ...terms, duration: 10 * SECOND });
      pay(order);
      await clock.advance(SECOND);
      node.kill();
      for (const other of others) other.start();
      await clock.advance(MINUTE);
      node.start();
      expect([await outcome(order), order.bills.length]).toEqual([RAN_AGAIN, 1]);
      expect(world.runs.map((run) => run.node)).toEqual([node.name, node.name]);
    });
  });

  test("a sub-job is paid for, once, though the reply to the record of the attempt is lost", async () => {
    const { customer, outcome, pool, world } = await sellingScene();
    const callee = pool.callee.bind(pool);
    let lost = 0;
    pool.callee = (node) => {
      const end = callee(node) ?? expect.unreachable();
      const beginAttempt = async (request) => {
        const reply = await end.connector.beginAttempt(request, {});
        if (lost++ === 0) throw new RpcError("UNAVAILABLE", "The connection dropped.");
        return reply;
      };
      return { ...end, connector: { ...end.connector, beginAttempt } };
    };
    expect(await outcome(customer.ask({ buys: { price: PRICE, budget: PRICE } }))).toEqual(RAN_ONCE);
    expect([lost, world.bank.payments.length, world.bank.repeats]).toEqual([2, 1, []]);
  });

  test.each([0, 1])("a paid job that must run alone leaves no node waiting for it (node %i is busy)", async (index) => {
    const { billed, run, outcome, customer, world } = await sellingScene({ wallets: ["shop", "shop"] });
    const order = await billed({ duration: 30 * SECOND, paysAfter: 0 });
    for (const nth of [1, 2]) {
      (await run(order, nth)).host.kill();
      await world.start();
    }
    const forOneNode = { service: "serial" as const, declinedBy: [`node${1 - index}`] };
    await run(customer.ask({ ...forOneNode, duration: MINUTE }));
    await outcome(order);
    expect(await outcome(customer.ask(forOneNode))).toEqual(RAN_ONCE);
  });
});
