import { type Clock, MINUTE } from "../base/clock.js";
import { waitAtMost } from "../base/timeout.js";
import type { Charge } from "../nip90/reply.js";
import type { Attempts } from "../wallet/attempts.js";
import type { Budget } from "../wallet/budget.js";
import { Payer, PaymentError } from "../wallet/payer.js";
import type { PriceCap } from "../wallet/price-cap.js";
import type { Wallet } from "../wallet/wallet.js";
import { CallError } from "./call-error.js";

/** How long a job that has failed waits to learn how its payments ended. */
const OUTCOME_TIMEOUT = MINUTE;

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
  readonly #cap: PriceCap;
  readonly #payments = new Map<string | undefined, Promise<void>>();
  #paid = 0;
  #sent = 0;
  #finished = false;

  constructor(job: string, cap: PriceCap, deps: JobPayerDeps) {
    this.#job = job;
    this.#cap = cap;
    this.#deps = deps;
  }

  /** In millisats, with fees. */
  get paid(): number {
    return this.#paid;
  }

  /** What the provider has received or may have, in millisats. */
  get sent(): number {
    return this.#sent;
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

  /** Sends no more payments, and waits a while for the outcome of those that are sent. */
  async finish(signal: AbortSignal): Promise<void> {
    this.#finished = true;
    await waitAtMost(this.#deps.clock, OUTCOME_TIMEOUT, this.settled(), signal);
  }

  async #pay(charge: Charge, bolt11: string | undefined, signal: AbortSignal): Promise<void> {
    const { wallet, budget, attempts, clock } = this.#deps;
    const { amount, currency } = charge;
    const asks = describeCharge(charge);
    const refusal = (why: string): CallError => new CallError("payment-required", `${asks}, and ${why}.`, { charge });
    if (budget.limit === 0) throw refusal("no budget was given");
    if (!wallet) throw refusal("no wallet was given");
    if (!bolt11 || currency !== "bitcoin") throw refusal("gave no Lightning invoice for it");
    const excess = this.#cap.admit(amount);
    if (excess) throw new CallError("payment-required", `${asks}. ${excess}`, { charge });
    try {
      const invoice = {
        purpose: `${this.#job} ${bolt11}`,
        bolt11,
        msats: amount,
        budget,
        calledOff: () => this.#finished,
      };
      const { msats, feeMsats } = await new Payer({ wallet, attempts, clock }).pay(invoice, signal);
      this.#paid += msats + feeMsats;
      this.#sent += msats;
    } catch (cause) {
      if (!(cause instanceof PaymentError)) throw cause;
      if (cause.fault === "unknown") this.#sent += amount;
      const code = cause.fault === "budget" ? "payment-required" : "payment-failed";
      throw new CallError(code, `${asks}. ${cause.message}`, { cause, charge });
    }
  }
}

/** Returns the words with which each error about a charge starts. */
export function describeCharge({ amount, currency }: Charge): string {
  return `The provider asks ${amount} ${currency === "bitcoin" ? "msats" : currency} for this job`;
}
