import { type Clock, SECOND, sleep } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import type { Attempt, AttemptEnding, Attempts } from "./attempts.js";
import { Budget } from "./budget.js";
import { readInvoice } from "./invoice.js";
import { EXPIRY_GRACE } from "./payment-proof.js";
import { type Invoice, type PayResult, type Wallet, WalletRefusal } from "./wallet.js";

/** The pause between lookups of a payment doubles from the first of these to the second. */
const FIRST_WAIT = 500;
const LONGEST_WAIT = 30 * SECOND;

export interface PayerDeps {
  wallet: Wallet;
  attempts: Attempts;
  clock: Clock;
}

export interface InvoiceToPay {
  /** The idempotency key, such as a request's id. Each purpose is paid once, however many invoices come for it. */
  purpose: string;
  bolt11: string;
  /** The amount that was quoted. An invoice for any other is refused. */
  msats: number;
  /** Without a budget, nothing is paid. */
  budget?: Budget;
  /** Whether the payment is no longer wanted. Unlike an abort, this does not end the wait for one that was sent. */
  calledOff?(): boolean;
}

export type CompletedPayment = PayResult & { hash: string; msats: number };

/**
 * Why a payment did not complete. After "unknown" the money may have been sent, and calling `pay` again with the same
 * purpose finds out. After the others, nothing was paid.
 */
export type PaymentFault = "invoice" | "budget" | "failed" | "unknown";

export class PaymentError extends Error {
  override readonly name = "PaymentError";
  readonly fault: PaymentFault;

  constructor(fault: PaymentFault, message: string) {
    super(message);
    this.fault = fault;
  }
}

/** Pays within a budget, and never twice. The caller must check that an invoice comes from the right provider. */
export class Payer {
  readonly #wallet: Wallet;
  readonly #attempts: Attempts;
  readonly #clock: Clock;

  constructor({ wallet, attempts, clock }: PayerDeps) {
    this.#wallet = wallet;
    this.#attempts = attempts;
    this.#clock = clock;
  }

  /** Waits until the outcome is known, or the signal aborts. For a purpose that is paid, returns that payment. */
  async pay(bill: InvoiceToPay, signal?: AbortSignal): Promise<CompletedPayment> {
    const { purpose, budget = new Budget() } = bill;
    const known = await this.#attempts.find(purpose);
    if (known) return this.#settle(known, budget, () => this.#awaitOutcome(known, signal));
    return budget.inTurn(bill.msats, () => this.#begin(bill, budget, signal), signal);
  }

  async #begin(bill: InvoiceToPay, budget: Budget, signal?: AbortSignal): Promise<CompletedPayment> {
    const { purpose } = bill;
    const { bolt11, hash, msats, expiresAt } = this.#check(bill);
    if (signal?.aborted || bill.calledOff?.())
      throw new PaymentError("failed", "The payment was called off before it began.");
    const release = budget.reserve(Math.max(msats, Math.min(withFee(msats), budget.left)));
    if (!release) {
      throw new PaymentError(
        "budget",
        `The price is ${msats} msats, and the budget has ${budget.left} of ${budget.limit} left.`,
      );
    }
    const attempt = { purpose, hash, msats, expiresAt, walletId: this.#wallet.id };
    let earlier: Attempt | undefined;
    try {
      earlier = await this.#attempts.begin(attempt);
    } finally {
      // There is no `await` between here and where `#settle` counts the amount, so no other payment can take it.
      release();
    }
    if (!earlier) return this.#settle(attempt, budget, () => this.#send(attempt, bolt11, signal));
    if (earlier.purpose !== purpose)
      throw new PaymentError("invoice", "This invoice was already used for something else.");
    return this.#settle(earlier, budget, () => this.#awaitOutcome(earlier, signal));
  }

  #check({ bolt11, msats }: InvoiceToPay): Invoice {
    try {
      const invoice = readInvoice(bolt11);
      if (invoice.msats !== msats)
        throw new Error(`The invoice is for ${invoice.msats} msats, but ${msats} were quoted.`);
      if (invoice.expiresAt <= this.#clock.now()) {
        throw new Error(`The invoice expired at ${new Date(invoice.expiresAt).toISOString()}. Ask for a new one.`);
      }
      return invoice;
    } catch (error) {
      throw new PaymentError("invoice", messageOf(error));
    }
  }

  /** Gets the outcome unless it is recorded already, records it, and keeps the budget in step. */
  async #settle(attempt: Attempt, budget: Budget, getOutcome: () => Promise<AttemptEnding>): Promise<CompletedPayment> {
    const { hash, msats } = attempt;
    budget.count(hash, withFee(msats));
    const ending = attempt.ending ?? (await getOutcome());
    budget.count(hash, ending.state === "paid" ? costOfPaid(msats, ending) : 0);
    // A failure to record must not hide the outcome. The attempt then stays open, and the next try looks it up.
    if (!attempt.ending) await this.#attempts.end(hash, ending).catch(() => {});
    if (ending.state === "failed") throw new PaymentError("failed", ending.reason);
    return { hash, msats, feeMsats: ending.feeMsats, feeUnknown: ending.feeUnknown, preimage: ending.preimage };
  }

  async #send(attempt: Attempt, bolt11: string, signal?: AbortSignal): Promise<AttemptEnding> {
    try {
      return { state: "paid", ...(await this.#wallet.pay(bolt11, signal)) };
    } catch (error) {
      if (!(error instanceof WalletRefusal)) return this.#awaitOutcome(attempt, signal);
      // NIP-47 lets this code stand for a time-out, after which a payment can still arrive.
      if (error.code === "PAYMENT_FAILED") return this.#awaitOutcome(attempt, signal, error.message);
      return { state: "failed", reason: error.message };
    }
  }

  /** Looks a payment up until its outcome is certain. `refusal` is the message of a PAYMENT_FAILED reply, if one came. */
  async #awaitOutcome(attempt: Attempt, signal?: AbortSignal, refusal?: string): Promise<AttemptEnding> {
    const unknown = (why: string): PaymentError =>
      new PaymentError("unknown", `Payment ${attempt.hash} may have been made, so it is not sent again. ${why}`);
    if (attempt.walletId !== this.#wallet.id) throw unknown("Only the wallet that it was sent to can tell.");
    for (let wait = FIRST_WAIT; !signal?.aborted; wait = Math.min(2 * wait, LONGEST_WAIT)) {
      const expired = this.#clock.now() >= attempt.expiresAt + EXPIRY_GRACE;
      const found = await this.#wallet.lookup(attempt.hash, signal).catch((error) => {
        if (error instanceof WalletRefusal && !error.temporary) throw unknown(error.message);
      });
      if (found?.state === "settled") return { state: "paid", feeMsats: found.feeMsats, preimage: found.preimage };
      if (found?.state === "failed")
        return { state: "failed", reason: refusal ?? "The wallet says that the payment failed." };
      // A request that the wallet has not seen may still be on its way, and can succeed until the invoice expires.
      const unseen = found && (found.state === "unknown" || found.direction === "incoming");
      if (unseen && (refusal || expired)) {
        return {
          state: "failed",
          reason: refusal ?? "The payment never reached the wallet, and its invoice has expired.",
        };
      }
      await sleep(this.#clock, wait, signal);
    }
    throw unknown("The wait for the wallet was ended; look the payment up there.");
  }
}

/** What a completed payment counts as in a budget. */
export function costOfPaid(msats: number, { feeMsats, feeUnknown }: PayResult): number {
  return feeUnknown ? withFee(msats) : msats + feeMsats;
}

/**
 * The estimated cost of a payment whose fee is not known yet: 1% more, and at least one sat more. NIP-47 cannot cap a
 * fee, so only the price must fit the budget. The real fee is then counted in full, and the last can exceed the budget.
 */
function withFee(msats: number): number {
  return msats + Math.max(1000, Math.ceil(msats / 100));
}
