import { EventEmitter, once } from "node:events";
import { backoff } from "../../base/backoff.js";
import { type Clock, MINUTE, SECOND, sleep } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import type { Job } from "../../nip90/job.js";
import type { OfferMessage } from "../../rpc/stream.js";
import type { JobContext } from "../context/job-context.js";
import type { NodeWallet } from "../context/node-wallet.js";
import type { ReportBody } from "../pool/report-queue.js";
import type { JobRunner } from "../runner/job-runner.js";
import { isPrice, listPrice } from "../runner/price.js";

/** While the wallet gives no invoice, a job is tried again this often. */
export const DEFER_PRICING: ReportBody = { type: "defer", delay: 5 * SECOND };
/** A run tries this long for an invoice. With the wallet's last reply, that is less than its pool waits past a time-out. */
const INVOICE_TIMEOUT = 8 * SECOND;
const TOO_MANY_UNPAID: ReportBody = {
  type: "fail",
  text: "This provider has too many unpaid invoices. Try again in a few minutes.",
};

export interface JobBillingDeps {
  job: Job;
  runner: JobRunner;
  account: OfferMessage["account"];
  nodeWallet?: NodeWallet;
  defaultPrice: number;
  signal: AbortSignal;
  clock: Clock;
  log: Logger;
  report(word: ReportBody): void;
}

/** The money side of one run. It counts in totals, so a re-run asks for nothing that an earlier run has asked for. */
export class JobBilling {
  readonly #deps: JobBillingDeps;
  readonly #credits = new EventEmitter<{ paid: [] }>();
  /** What this run has needed so far, what the customer has been asked for by any run, and what has come. */
  #needed: number;
  #billed: number;
  #paid: number;
  #dueAfterwards = 0;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(deps: JobBillingDeps) {
    this.#deps = deps;
    this.#needed = deps.account?.price ?? 0;
    this.#billed = deps.account?.billed ?? 0;
    this.#paid = deps.account?.paid ?? 0;
  }

  /** What is to be said in place of running the job, if it may not run yet. */
  async beforeRun(context: JobContext): Promise<ReportBody | undefined> {
    const { job, runner, account, nodeWallet, defaultPrice, clock, log } = this.#deps;
    if (account?.free || account?.price) return undefined;
    const price = (await runner.getPrice(context)) ?? listPrice(runner, defaultPrice);
    if (!isPrice(price)) throw new SetupError(`getPrice must give a whole number of millisats, not ${price}.`);
    if (price === 0) return undefined;
    const { payment, freeJobsPerDay } = runner.getResolvedConfig().config;
    if (freeJobsPerDay > 0 && account?.free === undefined) return { type: "waive", amount: freeJobsPerDay };
    if (this.#billed === 0 && nodeWallet?.hasTooManyUnpaid) return TOO_MANY_UNPAID;
    if (payment === "after") {
      this.#dueAfterwards = price;
      return undefined;
    }
    // A job that has been billed in an earlier run was free to start then.
    if (this.#billed > 0) return undefined;
    try {
      const life = Math.min(Math.max(job.expiration - clock.now(), MINUTE), TIMING.invoiceTtl);
      return { type: "quote", invoice: await this.#invoice(price, life) };
    } catch (error) {
      log.warn(`The job waits, since the wallet gave no invoice: ${messageOf(error)}`);
      return DEFER_PRICING;
    }
  }

  /** Resolves once the customer has paid this much more. */
  request(msats: number): Promise<void> {
    if (!isPrice(msats))
      return Promise.reject(new RangeError(`A payment is a whole number of millisats, not ${msats}.`));
    this.#needed += msats;
    const total = this.#needed;
    const paid = this.#turn.then(() => this.#collect(total));
    this.#turn = paid;
    // The rejection is the caller's to handle, once.
    paid.catch(() => {});
    return paid;
  }

  credit(paid: number): void {
    this.#paid = Math.max(this.#paid, paid);
    this.#credits.emit("paid");
  }

  /** The invoice that goes with the result, if the customer pays afterwards. The result does not wait long for it. */
  async invoiceForResult(): Promise<string> {
    if (this.#dueAfterwards === 0) return "";
    return this.#invoiceWithRetries(this.#dueAfterwards, TIMING.requestTtl).catch((error: unknown) => {
      this.#deps.log.error(`The result goes unbilled, since the wallet gave no invoice: ${messageOf(error)}`);
      return "";
    });
  }

  async #collect(total: number): Promise<void> {
    const { report, signal } = this.#deps;
    if (this.#paid >= total) return;
    const invoice = total > this.#billed ? await this.#invoiceWithRetries(total - this.#billed, TIMING.invoiceTtl) : "";
    this.#billed = Math.max(this.#billed, total);
    report({ type: "bill", invoice, amount: total });
    while (this.#paid < total) await once(this.#credits, "paid", { signal });
  }

  async #invoiceWithRetries(msats: number, life: number): Promise<string> {
    const { clock, signal } = this.#deps;
    const deadline = clock.now() + INVOICE_TIMEOUT;
    for (let failures = 1; ; failures++) {
      try {
        return await this.#invoice(msats, life);
      } catch (error) {
        if (clock.now() >= deadline || signal.aborted || error instanceof SetupError) throw error;
        await sleep(clock, backoff(failures), signal);
      }
    }
  }

  async #invoice(msats: number, life: number): Promise<string> {
    const { nodeWallet, job, signal } = this.#deps;
    if (!nodeWallet) throw new SetupError("Asking for a payment needs a wallet. Set NWC.");
    return nodeWallet.makeInvoice({ msats, life, description: `NIP-90 job ${job.id}` }, signal);
  }
}
