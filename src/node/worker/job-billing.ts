import { EventEmitter, once } from "node:events";
import { type Clock, MINUTE, SECOND } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { Mutex } from "../../base/mutex.js";
import { retry } from "../../base/retry.js";
import type { Job } from "../../nip90/job.js";
import type { JobReport } from "../../rpc/report.js";
import type { OfferMessage } from "../../rpc/stream.js";
import { roundUpToSats } from "../../wallet/sats.js";
import { isMsats } from "../../wallet/untrusted.js";
import type { JobContext } from "../context/job-context.js";
import type { NodeWallet } from "../context/node-wallet.js";
import type { JobRunner } from "../runner/job-runner.js";
import { listPrice } from "../runner/price.js";

/** Asks the pool to offer the job again later, because it cannot be priced now. */
export const DEFER_PRICING: JobReport = { type: "defer", delay: 5 * SECOND };
/**
 * How long a run retries to get an invoice. Together with the wallet's last reply, this must stay below the time that
 * the pool waits beyond a job's time-out.
 */
const INVOICE_TIMEOUT = 8 * SECOND;
const TOO_MANY_UNPAID: JobReport = {
  type: "fail",
  text: "This provider has too many unpaid invoices. Try again in a few minutes.",
};

export interface JobBillingDeps {
  job: Job;
  runner: JobRunner;
  /** What earlier runs of this job have billed and been paid, according to the pool. */
  account: OfferMessage["account"];
  nodeWallet?: NodeWallet;
  defaultPrice: number;
  signal: AbortSignal;
  clock: Clock;
  log: Logger;
  report(report: JobReport): void;
}

/**
 * Prices one run and collects its payments. It counts in running totals, so a re-run never asks for money that an
 * earlier run has already asked for.
 */
export class JobBilling {
  readonly #deps: JobBillingDeps;
  readonly #credits = new EventEmitter<{ paid: [] }>();
  /** The total that this run has collected so far, in millisats. A request that failed is not part of it. */
  #collected: number;
  /** The total that any run has invoiced. */
  #billed: number;
  /** The total that the customer has paid. */
  #paid: number;
  /** The price, if it is to be invoiced with the result. */
  #dueAfterwards = 0;
  /** Each request waits for the one before it, since its total depends on whether that one succeeded. */
  readonly #requests = new Mutex();

  constructor(deps: JobBillingDeps) {
    this.#deps = deps;
    this.#collected = deps.account?.price ?? 0;
    this.#billed = deps.account?.billed ?? 0;
    this.#paid = deps.account?.paid ?? 0;
  }

  /** The millisats that the customer has paid so far. */
  get paid(): number {
    return this.#paid;
  }

  /** Prices the job. Returns `undefined` if it may run now, and otherwise the report to send instead of a claim. */
  async beforeRun(context: JobContext): Promise<JobReport | undefined> {
    const { job, runner, account, nodeWallet, defaultPrice, clock, log } = this.#deps;
    if (account?.free || account?.price) return undefined;
    const asked = (await runner.getPrice(context)) ?? listPrice(runner, defaultPrice);
    if (!isMsats(asked)) throw new SetupError(`getPrice must give a whole number of millisats, not ${asked}.`);
    const price = roundUpToSats(asked);
    if (price === 0) return undefined;
    const { payment, freeJobsPerDay } = runner.getResolvedConfig().config;
    if (freeJobsPerDay > 0 && account?.free === undefined) return { type: "waive", amount: freeJobsPerDay };
    if (this.#billed === 0 && nodeWallet?.hasTooManyUnpaid) return TOO_MANY_UNPAID;
    if (payment === "after") {
      this.#dueAfterwards = price;
      return undefined;
    }
    // An earlier run billed this job while it ran, so it was free to start. It stays free to start.
    if (this.#billed > 0) return undefined;
    try {
      const ttl = Math.min(Math.max(job.expiration - clock.now(), MINUTE), TIMING.invoiceTtl);
      return { type: "quote", invoice: await this.#invoice(price, ttl) };
    } catch (error) {
      log.warn(`The job waits, since the wallet gave no invoice: ${messageOf(error)}`);
      return DEFER_PRICING;
    }
  }

  /** Asks for `msats` more, rounded up to whole sats, and resolves once the customer has paid them. */
  request(msats: number): Promise<void> {
    if (!isMsats(msats))
      return Promise.reject(new RangeError(`A payment is a whole number of millisats, not ${msats}.`));
    // The mutex also keeps a rejection from counting as unhandled, since the runner may await it much later.
    return this.#requests.run(() => this.#collect(this.#collected + roundUpToSats(msats)));
  }

  /** Records the total that the pool says has been paid. */
  credit(paid: number): void {
    this.#paid = Math.max(this.#paid, paid);
    this.#credits.emit("paid");
  }

  /**
   * Returns what to send with the result: the invoice for what is due or, if the wallet gives none in time, the amount.
   * The pool then has it invoiced once the wallet is back.
   */
  async billForResult(): Promise<{ invoice?: string; amount?: number }> {
    const amount = this.#dueAfterwards;
    if (amount === 0) return {};
    try {
      return { invoice: await this.#invoiceWithRetries(amount, TIMING.requestTtl) };
    } catch (error) {
      this.#deps.log.warn(`The result will be billed later, since the wallet gave no invoice: ${messageOf(error)}`);
      return { amount };
    }
  }

  /** Bills up to `total`, and waits for the payment. Once its invoice is reported, it fails only if the run is aborted. */
  async #collect(total: number): Promise<void> {
    const { report, signal } = this.#deps;
    if (this.#paid < total) {
      const invoice =
        total > this.#billed ? await this.#invoiceWithRetries(total - this.#billed, TIMING.invoiceTtl) : "";
      this.#billed = Math.max(this.#billed, total);
      report({ type: "bill", invoice, amount: total });
      while (this.#paid < total) await once(this.#credits, "paid", { signal });
    }
    this.#collected = total;
  }

  async #invoiceWithRetries(msats: number, ttl: number): Promise<string> {
    const { clock, signal } = this.#deps;
    const deadline = clock.monotonic() + INVOICE_TIMEOUT;
    return retry(clock, () => this.#invoice(msats, ttl), {
      when: (error) => clock.monotonic() < deadline && !signal.aborted && !(error instanceof SetupError),
      signal,
    });
  }

  async #invoice(msats: number, ttl: number): Promise<string> {
    const { nodeWallet, job, signal } = this.#deps;
    if (!nodeWallet) throw new SetupError("Asking for a payment needs a wallet. Set NWC.");
    return nodeWallet.makeInvoice({ msats, ttl, description: `NIP-90 job ${job.id}` }, signal);
  }
}
