import { type Clock, MINUTE } from "../base/clock.js";
import { withTimeout } from "../base/timeout.js";
import { refundInvoiceParams } from "../nip90/refund.js";
import type { Attempts } from "../wallet/attempts.js";
import { Budget } from "../wallet/budget.js";
import { type CompletedPayment, type InvoiceToPay, Payer, PaymentError } from "../wallet/payer.js";
import type { Wallet } from "../wallet/wallet.js";
import type { PayeeInvoice } from "./invoices.js";
import type { Mandate } from "./mandate.js";
import type { MandateReceipt, MandateStatement } from "./order.js";
import type { PolicyStore } from "./policy-store.js";
import { payeeOf } from "./purchase.js";

const WALLET_TIMEOUT = MINUTE;

export interface MandateLedgerDeps {
  wallet: Wallet;
  attempts: Attempts;
  store: PolicyStore;
  clock: Clock;
  closing: AbortSignal;
}

/**
 * What each mandate has paid. It is computed from the log of payment attempts alone, so there is no second record that
 * a crash could leave inconsistent.
 */
export class MandateLedger {
  readonly #deps: MandateLedgerDeps;
  readonly #payer: Payer;

  constructor(deps: MandateLedgerDeps) {
    this.#deps = deps;
    this.#payer = new Payer(deps);
  }

  /**
   * Returns what the mandate has paid. It looks up payments that a crash interrupted, and throws while the outcome of
   * one is unknown.
   */
  async statement({ id, job, sellers, cap }: Mandate): Promise<MandateStatement> {
    const budget = new Budget(cap);
    const receipts: MandateReceipt[] = [];
    for (const payee of [...sellers, job].map(payeeOf)) {
      const attempt = await this.#deps.attempts.find(purposeOf(id, payee));
      if (!attempt) continue;
      try {
        // With an attempt on record, the payer needs no invoice and pays nothing: it returns how that attempt ended.
        const { hash, msats, preimage } = await this.#pay({ ...attempt, bolt11: "", budget });
        const entitlement = await this.#deps.store.findEntitlement(attempt.purpose, hash);
        receipts.push({ payee, hash, msats, preimage, ...entitlement });
      } catch (error) {
        if (!(error instanceof PaymentError && error.fault === "failed")) throw error;
      }
    }
    return { spent: budget.used, left: budget.left, receipts };
  }

  /** Records what the payment buys, and then pays at most `limit` millisats. */
  async pay(
    id: string,
    payee: string,
    { bolt11, msats, hash, entitlement }: PayeeInvoice,
    limit: number,
  ): Promise<void> {
    const purpose = purposeOf(id, payee);
    await this.#deps.store.saveEntitlement(purpose, hash, entitlement);
    await this.#pay({ purpose, bolt11, msats, budget: new Budget(limit) });
  }

  /** Returns an invoice of the wallet's for what was paid for a job. */
  async refundInvoice(job: string, msats: number): Promise<string> {
    const { wallet, clock } = this.#deps;
    const params = refundInvoiceParams(job, msats);
    return (await withTimeout(clock, WALLET_TIMEOUT, (timeout) => wallet.makeInvoice(params, timeout))).bolt11;
  }

  async #pay(invoice: InvoiceToPay): Promise<CompletedPayment> {
    const { clock, closing } = this.#deps;
    return withTimeout(clock, WALLET_TIMEOUT, (timeout) =>
      this.#payer.pay(invoice, AbortSignal.any([timeout, closing])),
    );
  }
}

function purposeOf(mandate: string, payee: string): string {
  return `${mandate} ${payee}`;
}
