import { vi } from "vitest";
import { MINUTE } from "../../src/base/clock.js";
import { silentLogger } from "../../src/base/logger.js";
import { PlayBank, type PlayFaults, PlayWallet, type WalletDialect } from "../../src/testing/play-wallet/index.js";
import { MemoryAttempts } from "../../src/wallet/attempts.js";
import { Budget } from "../../src/wallet/budget.js";
import { Payer } from "../../src/wallet/payer.js";
import { PaymentMonitor } from "../../src/wallet/payment-monitor.js";
import { REFUND_TIMEOUT, sendRefund } from "../../src/wallet/send-refund.js";
import type { Invoice } from "../../src/wallet/wallet.js";
import { FakeClock } from "../support/fake-clock.js";
import { closing, ORDER } from "./rig.js";

/** The wallet of the account "shop" in one dialect, on a fake clock. "outsider" banks elsewhere. */
export function dialectRig(dialect: WalletDialect, faults: PlayFaults = {}, funds = 1_000_000) {
  const clock = new FakeClock();
  const bank = new PlayBank({ clock, fee: () => 2000 });
  for (const account of ["outsider", "neighbour"]) bank.deposit(account, 1_000_000);
  bank.deposit("shop", funds);
  const wallet = closing(new PlayWallet(bank, "shop", faults, dialect));
  const neighbour = closing(new PlayWallet(bank, "neighbour", {}, dialect));
  const payer = new Payer({ wallet, attempts: new MemoryAttempts(), clock });

  return {
    clock,
    bank,
    wallet,
    neighbour,

    /** Starts a monitor whose wall clock is ahead by so much. `updates` has the amount of each of its reports. */
    monitor(ahead = 0) {
      const report = vi.fn();
      const own = {
        now: () => clock.now() + ahead,
        monotonic: () => clock.monotonic(),
        after: clock.after.bind(clock),
      };
      const monitor = closing(new PaymentMonitor({ wallet, clock: own, log: silentLogger }, report));
      return { watch: monitor.watch.bind(monitor), reports: () => report.mock.calls.map(([update]) => update) };
    },

    /** Carries out an order to pay the invoice as a refund, and returns the state of its outcome. */
    async refund(invoice: Invoice, resumed: boolean) {
      const outcome = sendRefund({ ...invoice, resumed, payments: [] }, { wallet, clock });
      await clock.advance(REFUND_TIMEOUT);
      return (await outcome).state;
    },

    /** Starts to pay an account's new invoice of a minute's life. `outcome` is "waiting" until the payment has one. */
    pay(to = "outsider") {
      const { bolt11 } = bank.issue(to, { ...ORDER, ttl: MINUTE });
      const state = { outcome: "waiting", budget: new Budget(100_000) };
      payer.pay({ purpose: "refund", bolt11, msats: ORDER.msats, budget: state.budget }).then(
        () => Object.assign(state, { outcome: "paid" }),
        (error) => Object.assign(state, { outcome: error.fault }),
      );
      return state;
    },
  };
}
