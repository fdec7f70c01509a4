import type { Clock } from "../base/clock.js";
import type { Charge } from "../nip90/reply.js";
import type { Attempts } from "../wallet/attempts.js";
import type { Budget } from "../wallet/budget.js";
import { Payer, PaymentError } from "../wallet/payer.js";
import type { Wallet } from "../wallet/wallet.js";
import { CallError } from "./call-error.js";

export interface JobPayerDeps {
  wallet: Wallet | undefined;
  budget: Budget;
  attempts: Attempts;
  clock: Clock;
}

/** Pays one job's invoices, each once. */
export class JobPayer {
  readonly #job: string;
  readonly #deps: JobPayerDeps;
  readonly #payments = new Map<string | undefined, Promise<void>>();
  #paid = 0;

  constructor(job: string, deps: JobPayerDeps) {
    this.#job = job;
    this.#deps = deps;
  }

  /** In millisats, with fees. */
  get paid(): number {
    return this.#paid;
  }

  /**
   * Pays a charge unless its invoice has been tried already. A provider may repeat it in later feedback or the result.
   */
  pay(charge: Charge, signal: AbortSignal): Promise<void> {
    const bolt11 = charge.bolt11?.toLowerCase();
    const payment = this.#payments.get(bolt11) ?? this.#pay(charge, bolt11, signal);
    this.#payments.set(bolt11, payment);
    return payment;
  }

  /** Resolves once no payment is under way. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.#payments.values());
  }

  async #pay(charge: Charge, bolt11: string | undefined, signal: AbortSignal): Promise<void> {
    const { wallet, budget, attempts, clock } = this.#deps;
    const { amount, currency } = charge;
    const asks = `The provider asks ${amount} ${currency === "bitcoin" ? "msats" : currency} for this job`;
    const refusal = (why: string): CallError => new CallError("payment-required", `${asks}, and ${why}.`, { charge });
    if (budget.limit === 0) throw refusal("no budget was given");
    if (!wallet) throw refusal("no wallet was given");
    if (!bolt11 || currency !== "bitcoin") throw refusal("gave no Lightning invoice for it");
    try {
      const invoice = { purpose: `${this.#job} ${bolt11}`, bolt11, msats: amount, budget };
      const { msats, feeMsats } = await new Payer({ wallet, attempts, clock }).pay(invoice, signal);
      this.#paid += msats + feeMsats;
    } catch (cause) {
      if (!(cause instanceof PaymentError)) throw cause;
      const code = cause.fault === "budget" ? "payment-required" : "payment-failed";
      throw new CallError(code, `${asks}. ${cause.message}`, { cause, charge });
    }
  }
}
