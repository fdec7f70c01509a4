import type { Clock } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import { isLightningAddress } from "../../nip90/refund.js";
import { readInvoice } from "../../wallet/invoice.js";
import { invoiceFromAddress, LightningAddressError, type LnurlFetch } from "../../wallet/lightning-address.js";
import type { RefundOrder, RefundOutcome } from "../../wallet/send-refund.js";
import type { Invoice } from "../../wallet/wallet.js";
import type { Refunds } from "./refunds.js";

/** How many jobs are refunded at once, so that a customer whose wallet stalls a payment does not hold up the others. */
export const REFUND_CONCURRENCY = 4;

/** A payment that is owed to its customer. */
export interface Debt {
  job: string;
  hash: string;
  customer: string;
  msats: number;
}

export interface RefundResult extends Debt {
  /** "unknown" means that the payment was sent and may have gone through. */
  state: "refunded" | "owed" | "unknown";
  /** The Lightning address or invoice that it goes to. Absent if there is none, or an earlier try began the payment. */
  address?: string;
  error?: string;
}

export interface JobRefundDeps {
  refunds: Refunds;
  /** The id of the wallet that pays. */
  wallet: string;
  /** Has that wallet carry out an order. */
  send(order: RefundOrder): Promise<RefundOutcome>;
  /** Throws a SetupError if an invoice is not to be paid now. */
  check?(invoice: Invoice): Promise<void>;
  fetch: LnurlFetch;
  clock: Clock;
}

export interface JobRefundOptions {
  /** An invoice or a Lightning address to use in place of the customer's claim. */
  to?: string;
  /** Leaves the profile's address out, because a claim may still come. */
  claimsOnly?: boolean;
  /** Finds the destinations, and pays nothing. */
  dryRun?: boolean;
}

/** One try at paying back one job's debts. Nodes' automatic refunds and the `refund` command both take this path. */
export class JobRefund {
  readonly #job: string;
  readonly #customer: string;
  readonly #deps: JobRefundDeps;
  readonly #results: RefundResult[];

  /** The debts must all be of one job. */
  constructor(debts: readonly Debt[], deps: JobRefundDeps) {
    this.#job = debts[0]?.job ?? "";
    this.#customer = debts[0]?.customer ?? "";
    this.#results = debts.map(({ job, hash, customer, msats }) => ({ job, hash, customer, msats, state: "owed" }));
    this.#deps = deps;
  }

  /** Finishes any refund that has begun, and then pays the rest. Returns what became of each debt. */
  async run(options: JobRefundOptions): Promise<RefundResult[]> {
    try {
      if (!options.dryRun) await this.#resume();
      for await (const destination of this.#destinations(options)) {
        if (await this.#payTo(destination, options)) break;
      }
      // Their claim may be gone or expired because they were refunded long ago, and a restore has lost the record.
      const unclaimed = this.#unpaid.flatMap(({ hash, address }) => (address === undefined ? hash : []));
      if (unclaimed.length > 0 && !options.dryRun && !options.claimsOnly) await this.#resume(unclaimed);
    } catch (error) {
      if (!(error instanceof SetupError || error instanceof LightningAddressError)) throw error;
      for (const result of this.#unpaid) result.error = error.message;
    }
    return this.#results;
  }

  get #unpaid(): RefundResult[] {
    return this.#results.filter(({ state }) => state === "owed");
  }

  async #resume(recover?: string[]): Promise<void> {
    const { refunds, wallet } = this.#deps;
    for (const { wallet: payer, ...order } of await refunds.resume(this.#job, wallet, recover)) {
      const reason = `Another wallet may have paid it as payment ${order.hash}, and only that wallet can tell.`;
      if (payer === wallet) await this.#send(order);
      else this.#update(order.payments, { state: "unknown", error: reason });
    }
  }

  /** Yields the customer's claims, newest first, and then its profile's address. Each is looked up only if needed. */
  async *#destinations({ to, claimsOnly }: JobRefundOptions): AsyncGenerator<string> {
    const { refunds } = this.#deps;
    if (this.#unpaid.length === 0) return;
    if (to !== undefined) return yield to;
    yield* await refunds.claimed(this.#job, this.#customer);
    const address = claimsOnly ? undefined : await refunds.ofProfile(this.#customer);
    if (address) yield address;
  }

  /**
   * Returns false if another destination is to be tried. A failed payment ends the try: an older claim may be one that
   * the customer has since corrected.
   */
  async #payTo(address: string, { dryRun }: JobRefundOptions): Promise<boolean> {
    const { refunds, wallet, check } = this.#deps;
    const isAddress = isLightningAddress(address);
    const debts = isAddress ? this.#unpaid : this.#debtsFor(address);
    if (debts.length === 0) return false;
    const payments = debts.map(({ hash }) => hash);
    this.#update(payments, { address, error: undefined });
    if (dryRun) return debts.length === this.#unpaid.length;

    const invoice = isAddress ? await invoiceFromAddress(address, totalOf(debts), this.#deps) : readInvoice(address);
    await check?.(invoice);
    const order = await refunds.begin(this.#job, payments, invoice.bolt11, wallet).catch((error: unknown) => {
      if (isAddress || !(error instanceof SetupError)) throw error;
      // The invoice may have given back an earlier debt of the same amount.
      this.#update(payments, { address: undefined, error: error.message });
    });
    if (!order) return false;
    return (await this.#send(order)) !== "refunded" || this.#unpaid.length === 0;
  }

  /** Returns the debts that an invoice is for: all, all but one, or one. If there are none, it notes the reason. */
  #debtsFor(bolt11: string): RefundResult[] {
    const all = this.#unpaid;
    try {
      const { msats, expiresAt } = readInvoice(bolt11);
      if (expiresAt <= this.#deps.clock.now()) throw new Error("The invoice for the refund has expired.");
      const choices = [all, ...all.map((one) => all.filter((other) => other !== one)), ...all.map((one) => [one])];
      const debts = choices.find((choice) => totalOf(choice) === msats);
      if (!debts) throw new Error(`The invoice for the refund is for ${msats} msats, but ${totalOf(all)} are owed.`);
      return debts;
    } catch (error) {
      for (const result of all) result.error ??= messageOf(error);
      return [];
    }
  }

  async #send(order: RefundOrder): Promise<RefundResult["state"]> {
    this.#update(order.payments, { state: "unknown" });
    const outcome = await this.#deps.send(order);
    const state = await this.#deps.refunds.end(this.#job, order.hash, outcome);
    this.#update(order.payments, { state, error: outcome.state === "paid" ? undefined : outcome.reason });
    return state;
  }

  #update(payments: string[], change: Partial<RefundResult>): void {
    for (const result of this.#results) if (payments.includes(result.hash)) Object.assign(result, change);
  }
}

function totalOf(debts: readonly Debt[]): number {
  return debts.reduce((sum, { msats }) => sum + msats, 0);
}
