import { type Clock, MINUTE } from "../base/clock.js";
import { withTimeout } from "../base/timeout.js";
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

/** What each mandate has paid. The record of attempts is the only account, so no crash can set two apart. */
export class MandateLedger {
  readonly #deps: MandateLedgerDeps;
  readonly #payer: Payer;

  constructor(deps: MandateLedgerDeps) {
    this.#deps = deps;
    this.#payer = new Payer(deps);
  }

  /** Looks up each payment that a crash left open, and throws while the outcome of one is unknown. */
  async statement({ id, job, sellers, cap }: Mandate): Promise<MandateStatement> {
    const budget = new Budget(cap);
    const receipts: MandateReceipt[] = [];
    for (const payee of [...sellers, job].map(payeeOf)) {
      const attempt = await this.#deps.attempts.find(purposeOf(id, payee));
      if (!attempt) continue;
      try {
        // A purpose that has an attempt needs no invoice: the payer only learns how that one ended.
        const { hash, msats, preimage } = await this.#pay({ ...attempt, bolt11: "", budget });
        const entitlement = await this.#deps.store.findEntitlement(attempt.purpose, hash);
        receipts.push({ payee, hash, msats, preimage, ...entitlement });
      } catch (error) {
        if (!(error instanceof PaymentError && error.fault === "failed")) throw error;
      }
    }
    return { spent: budget.used, left: budget.left, receipts };
  }

  /** Records the attempt, and then pays. */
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
