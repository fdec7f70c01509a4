import { messageOf } from "../base/errors.js";
import type { Logger } from "../base/logger.js";
import type { Charge } from "../nip90/reply.js";
import { readInvoice } from "../wallet/invoice.js";
import type { Invoice, Wallet } from "../wallet/wallet.js";
import { CallError } from "./call-error.js";
import { describeCharge, type JobPayer, type JobPayerDeps } from "./job-payer.js";

/**
 * An invoice for a person to pay, from any Lightning wallet. It is for the amount that the provider stated, and has not
 * expired.
 *
 * @example
 * ```ts
 * import { type Client, type InvoiceToShow } from "openagents-node/client";
 *
 * declare const client: Client;
 * const onInvoice = ({ msats, bolt11 }: InvoiceToShow) => console.log(`Please pay ${msats} msats: ${bolt11}`);
 * await client.call(await client.find("shout"), { text: "hello" }, { onInvoice });
 * ```
 */
export interface InvoiceToShow extends Invoice {
  /** The id of the job. */
  job: string;
  /** True if the provider asked for it before the job was resumed, so that it may have been paid since. */
  mayBePaid: boolean;
}

export interface JobChargesDeps extends Pick<JobPayerDeps, "wallet" | "budget" | "clock"> {
  job: string;
  payer: JobPayer;
  onInvoice?(invoice: InvoiceToShow): unknown;
  /** Returns an invoice that zaps the request, or `undefined` if the provider announces no Lightning address. */
  zapInvoice(msats: number, signal: AbortSignal): Promise<Invoice | undefined>;
  log: Logger;
}

/** `paid` by the wallet, or `shown` to a person, who may or may not pay. */
type Handling = "paid" | "shown";

/** Handles each charge of one job once: the wallet pays it if there is a budget, and otherwise a person is shown it. */
export class JobCharges {
  readonly #deps: JobChargesDeps;
  readonly #handled = new Map<string, Promise<Handling>>();
  #total = 0;

  constructor(deps: JobChargesDeps) {
    this.#deps = deps;
  }

  /** The millisats that the provider has asked for so far. */
  get total(): number {
    return this.#total;
  }

  /** Rejects with a CallError if the charge can be neither paid nor shown. */
  handle(charge: Charge, signal: AbortSignal): Promise<Handling> {
    return this.#once(charge, () => this.#handle(charge, signal));
  }

  /**
   * Handles a charge from before the job was resumed. The wallet pays only an invoice that it says it has not paid, and
   * never a zap, since each zap has a new invoice.
   */
  handleEarlier(charge: Charge, signal: AbortSignal): Promise<Handling> {
    return this.#once(charge, async () => {
      try {
        if (await this.#payUnlessSent(charge, signal)) return "paid";
      } catch (error) {
        this.#deps.log.warn(`The wallet did not pay for job ${this.#deps.job}. ${messageOf(error)}`);
      }
      if (this.#deps.onInvoice) return this.#show(await this.#withInvoice(charge, signal), true);
      throw new CallError("payment-required", `${describeCharge(charge)}. That may have been paid already.`, {
        charge,
      });
    });
  }

  #once(charge: Charge, handle: () => Promise<Handling>): Promise<Handling> {
    const key = charge.bolt11?.toLowerCase() ?? String(charge.amount);
    if (!this.#handled.has(key)) this.#total += charge.amount;
    const handling = this.#handled.get(key) ?? handle();
    this.#handled.set(key, handling);
    return handling;
  }

  get #payingWallet(): Wallet | undefined {
    const { wallet, budget } = this.#deps;
    return budget.limit > 0 ? wallet : undefined;
  }

  async #handle(charge: Charge, signal: AbortSignal): Promise<Handling> {
    const { payer, onInvoice } = this.#deps;
    // A result may repeat the amount that was invoiced before, without the invoice. That is no second charge.
    if (!charge.bolt11 && this.#handled.size > 0) return [...this.#handled.values()][0] as Promise<Handling>;
    const needsZap = !charge.bolt11 && (this.#payingWallet || onInvoice);
    const invoiced = needsZap ? await this.#withInvoice(charge, signal) : charge;
    if (onInvoice && !this.#payingWallet) return this.#show(invoiced, false);
    await payer.pay(invoiced, signal);
    return "paid";
  }

  /** Returns whether the invoice is paid or on its way now. */
  async #payUnlessSent(charge: Charge, signal: AbortSignal): Promise<boolean> {
    const wallet = this.#payingWallet;
    if (!wallet || !charge.bolt11) return false;
    const found = await wallet.lookup(readInvoice(charge.bolt11).hash, signal);
    const sent = found.state === "settled" || (found.state === "open" && found.direction === "outgoing");
    if (!sent) await this.#deps.payer.pay(charge, signal);
    return true;
  }

  async #withInvoice(charge: Charge, signal: AbortSignal): Promise<Charge> {
    if (charge.bolt11 || charge.currency !== "bitcoin") return charge;
    try {
      return { ...charge, bolt11: (await this.#deps.zapInvoice(charge.amount, signal))?.bolt11 };
    } catch (cause) {
      throw new CallError("payment-failed", `${describeCharge(charge)}, as a zap. ${messageOf(cause)}`, {
        cause,
        charge,
      });
    }
  }

  #show(charge: Charge, mayBePaid: boolean): Handling {
    const { job, onInvoice, clock, log } = this.#deps;
    if (!charge.bolt11 || charge.currency !== "bitcoin") {
      throw new CallError("payment-required", `${describeCharge(charge)}, and gave no Lightning invoice for it.`, {
        charge,
      });
    }
    let invoice: Invoice;
    try {
      invoice = readQuotedInvoice(charge.bolt11, charge.amount, clock.now());
    } catch (cause) {
      throw new CallError("payment-failed", `${describeCharge(charge)}. ${messageOf(cause)}`, { cause, charge });
    }
    // This is not awaited: a dialog may stay open after its invoice is paid, and the job must go on.
    (async () => onInvoice?.({ ...invoice, job, mayBePaid }))().catch((error: unknown) =>
      log.warn(`onInvoice failed for job ${job}: ${messageOf(error)}`),
    );
    return "shown";
  }
}

function readQuotedInvoice(bolt11: string, msats: number, now: number): Invoice {
  const invoice = readInvoice(bolt11);
  if (invoice.msats !== msats) throw new Error(`Its invoice is for ${invoice.msats} msats instead.`);
  if (invoice.expiresAt <= now) throw new Error("Its invoice has expired.");
  return invoice;
}
