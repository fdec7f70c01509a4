import { expect } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../src/base/clock.js";
import type { PlayFaults, WalletDialect } from "../../src/testing/play-wallet/index.js";
import { dialectRig } from "./dialect-rig.js";
import { ORDER } from "./rig.js";

const SILENT: PlayFaults = { notification: () => [] };
/** More entries than Coinos gives in a minute, at 20 to a request. */
export const LONG_HISTORY = 1250;
const ZAP = { sender: "", recipient: "", eventId: "event", text: "a zap request", msats: ORDER.msats };

function zapOf({ bank }: ReturnType<typeof dialectRig>, account: string) {
  const { hash, bolt11 } = bank.issue(account, { ...ORDER, description: ZAP.text }, true);
  return { zap: { ...ZAP, hash }, bolt11 };
}

/** What must hold with every wallet. The sabotage tests break the product, and expect one of these to fail. */
export const RULES = {
  async "an invoice that expired unpaid is closed, however late it is looked up"(dialect) {
    const { clock, wallet, monitor } = dialectRig(dialect);
    const invoice = await wallet.makeInvoice(ORDER);
    await clock.advance(2 * HOUR);
    const { watch, reports } = monitor();
    watch({ invoices: [invoice] });
    await clock.advance(5 * SECOND);
    expect(reports()).toMatchObject([{ msats: 0 }]);
  },

  async "a paid invoice is found however late, behind pages of later payments"(dialect) {
    const { clock, bank, wallet, monitor } = dialectRig(dialect, SILENT);
    const invoice = await wallet.makeInvoice(ORDER);
    bank.pay("neighbour", invoice.bolt11);
    for (let n = 0; n < 45; n++) bank.pay("outsider", bank.issue("shop", { ...ORDER, msats: 1000 }).bolt11);
    await clock.advance(2 * HOUR);
    const { watch, reports } = monitor();
    watch({ invoices: [invoice] });
    await clock.advance(5 * SECOND);
    expect(reports()).toMatchObject([{ msats: ORDER.msats }]);
  },

  async "old payments are proven at once, behind more history than a rate limit lets us read"(dialect) {
    const { clock, bank, wallet } = dialectRig(dialect, SILENT);
    const old = Array.from({ length: 10 }, () => bank.issue("shop", ORDER));
    await clock.advance(5 * MINUTE);
    for (const { bolt11 } of old) bank.pay("outsider", bolt11);
    await clock.advance(HOUR);
    bank.deposit("outsider", LONG_HISTORY * 3000);
    for (let n = 0; n < LONG_HISTORY; n++) bank.pay("outsider", bank.issue("shop", { ...ORDER, msats: 1000 }).bolt11);
    const found = await Promise.all(old.map(({ hash }) => wallet.received(hash)));
    expect(found).toMatchObject(old.map(({ hash }) => ({ hash, msats: ORDER.msats })));
  },

  async "a payment from an account with the same wallet is seen"(dialect) {
    const { clock, wallet, neighbour, monitor } = dialectRig(dialect);
    const { watch, reports } = monitor();
    const invoice = await wallet.makeInvoice(ORDER);
    watch({ invoices: [invoice] });
    await neighbour.pay(invoice.bolt11);
    // Only LNbits, which sends no notifications, has to wait for a lookup.
    await clock.advance(dialect === "lnbits" ? 2 * SECOND : 0);
    expect(reports()[0]).toMatchObject({ hash: invoice.hash, msats: ORDER.msats });
  },

  async "a clock that is 11 minutes fast closes no invoice"(dialect) {
    const { clock, bank, wallet, monitor } = dialectRig(dialect, SILENT);
    const { watch, reports } = monitor(11 * MINUTE);
    const invoice = await wallet.makeInvoice(ORDER);
    watch({ invoices: [invoice] });
    await clock.advance(9 * MINUTE);
    bank.pay("outsider", invoice.bolt11);
    await clock.advance(2 * MINUTE);
    expect(reports()).toMatchObject([{ msats: ORDER.msats }]);
  },

  async "a zap counts only if it is paid, and to our own account"(dialect) {
    const rig = dialectRig(dialect, SILENT);
    const [unpaid, elsewhere, real] = [zapOf(rig, "shop"), zapOf(rig, "neighbour"), zapOf(rig, "shop")];
    for (const { bolt11 } of [elsewhere, real]) rig.bank.pay("outsider", bolt11);
    await rig.clock.advance(2 * HOUR);
    const { watch, reports } = rig.monitor();
    watch({ zaps: [unpaid.zap, elsewhere.zap, real.zap] });
    await rig.clock.advance(MINUTE);
    expect(reports()).toMatchObject([{ hash: real.zap.hash, zapped: "event" }]);
  },

  async "a payment counts with its fee"(dialect) {
    const { clock, pay } = dialectRig(dialect);
    const payment = pay();
    await clock.advance(0);
    expect([payment.outcome, payment.budget.used]).toEqual(["paid", ORDER.msats + 2000]);
  },

  async "a payment to the same wallet is found when its reply is lost"(dialect) {
    const { clock, bank, pay } = dialectRig(dialect, { reply: (method) => (method === "pay_invoice" ? [] : [0]) });
    const payment = pay("neighbour");
    await clock.advance(MINUTE);
    expect([payment.outcome, payment.budget.used]).toEqual(["paid", 1_000_000 - bank.balance("shop")]);
  },

  async "a payment that certainly failed fails at once"(dialect) {
    const payments = [
      { rig: dialectRig(dialect, { route: () => ({ fails: true }) }) },
      { rig: dialectRig(dialect, {}, 0) },
      { rig: dialectRig(dialect, {}, 0), to: "neighbour" },
      { rig: dialectRig(dialect, { refuse: () => "EXPIRED" }) },
    ].map(async ({ rig, to }) => {
      const payment = rig.pay(to);
      await rig.clock.advance(SECOND);
      return payment.outcome;
    });
    expect(await Promise.all(payments)).toEqual(Array(4).fill("failed"));
  },

  async "a payment that failed without a reply is never taken as paid"(dialect) {
    const { clock, pay } = dialectRig(dialect, { route: () => ({ delay: 10 * SECOND, fails: true }) });
    const payment = pay();
    await clock.advance(HOUR);
    // Electrum shows it like one in flight, for good.
    expect(payment.outcome).toBe(dialect === "electrum" ? "waiting" : "failed");
  },

  async "a refund that failed without a reply is paid by a later order, and one in flight is not sent again"(dialect) {
    for (const first of [{ delay: 10 * SECOND, fails: true }, { delay: 5 * MINUTE }]) {
      const routes = [first];
      const { clock, bank, refund } = dialectRig(dialect, { route: () => routes.shift() ?? {} });
      const invoice = bank.issue("outsider", { ...ORDER, ttl: HOUR });
      for (const resumed of [false, true, true]) await refund(invoice, resumed);
      await clock.advance(5 * MINUTE);
      expect([bank.payments.length, bank.repeats]).toEqual([1, []]);
    }
  },

  async "a payment in flight past its invoice's life is not taken as failed"(dialect) {
    const { clock, pay } = dialectRig(dialect, { route: () => ({ delay: 10 * MINUTE }) });
    const payment = pay();
    await clock.advance(9 * MINUTE);
    expect(payment.outcome).toBe("waiting");
    await clock.advance(2 * MINUTE);
    expect(payment.outcome).toBe("paid");
  },

  async "eight unpaid invoices keep no customer waiting for more than a retry"(dialect) {
    const { clock, wallet, monitor } = dialectRig(dialect);
    monitor().watch({ invoices: await Promise.all(Array.from({ length: 8 }, () => wallet.makeInvoice(ORDER))) });
    let outcomes = "";
    for (let n = 0; n < 60; n++) {
      await clock.advance(5 * SECOND);
      outcomes += await wallet.makeInvoice(ORDER).then(
        () => ".",
        () => "x",
      );
    }
    expect(outcomes).not.toContain("xx");
  },

  async "a rate limit is learned, and then leaves room for new invoices"(dialect) {
    const { clock, bank, wallet, monitor } = dialectRig(dialect);
    monitor().watch({ invoices: Array.from({ length: 100 }, () => bank.issue("shop", { ...ORDER, ttl: HOUR })) });
    await clock.advance(5 * MINUTE);
    const made = await Promise.allSettled(Array.from({ length: 20 }, () => wallet.makeInvoice(ORDER)));
    expect(made.filter(({ status }) => status === "rejected")).toEqual([]);
  },
} satisfies Record<string, (dialect: WalletDialect) => Promise<void>>;
