import { EventEmitter, once } from "node:events";
import { backoff } from "../../base/backoff.js";
import { type Clock, MINUTE, SECOND, sleep } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import type { Job } from "../../nip90/job.js";
import type { Offer } from "../../rpc/stream.js";
import type { JobContext } from "../job-context.js";
import type { JobRunner } from "../job-runner.js";
import type { Word } from "../reports.js";
import { isPrice, listPrice } from "./price.js";
import type { Purse } from "./purse.js";

/** While the wallet gives no invoice, a job is tried again this often. */
export const DEFERRAL: Word = { type: "defer", delay: 5 * SECOND };
/** A run tries this long for an invoice. With the wallet's last reply, that is less than its pool waits past a time-out. */
const INVOICE_PATIENCE = 8 * SECOND;
const FLOODED: Word = { type: "fail", text: "This provider has too many unpaid invoices. Try again in a few minutes." };

export interface SaleParts {
  job: Job;
  runner: JobRunner;
  account: Offer["account"];
  purse?: Purse;
  defaultPrice: number;
  signal: AbortSignal;
  clock: Clock;
  log: Logger;
  say(word: Word): void;
}

/** The money side of one run. It counts in totals, so a re-run asks for nothing that an earlier run has asked for. */
export class Sale {
  readonly #parts: SaleParts;
  readonly #credits = new EventEmitter<{ paid: [] }>();
  /** What this run has needed so far, what the customer has been asked for by any run, and what has come. */
  #needed: number;
  #billed: number;
  #paid: number;
  #dueAfterwards = 0;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(parts: SaleParts) {
    this.#parts = parts;
    this.#needed = parts.account?.price ?? 0;
    this.#billed = parts.account?.billed ?? 0;
    this.#paid = parts.account?.paid ?? 0;
  }

  /** What is to be said in place of running the job, if it may not run yet. */
  async open(context: JobContext): Promise<Word | undefined> {
    const { job, runner, account, purse, defaultPrice, clock, log } = this.#parts;
    if (account?.free || account?.price) return undefined;
    const price = (await runner.getPrice(context)) ?? listPrice(runner, defaultPrice);
    if (!isPrice(price)) throw new SetupError(`getPrice must give a whole number of millisats, not ${price}.`);
    if (price === 0) return undefined;
    const { payment, freeJobsPerDay } = runner.getBlueprint().config;
    if (freeJobsPerDay > 0 && account?.free === undefined) return { type: "waive", amount: freeJobsPerDay };
    if (this.#billed === 0 && purse?.flooded) return FLOODED;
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
      return DEFERRAL;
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
  async close(): Promise<string> {
    if (this.#dueAfterwards === 0) return "";
    return this.#insist(this.#dueAfterwards, TIMING.requestTtl).catch((error: unknown) => {
      this.#parts.log.error(`The result goes unbilled, since the wallet gave no invoice: ${messageOf(error)}`);
      return "";
    });
  }

  async #collect(total: number): Promise<void> {
    const { say, signal } = this.#parts;
    if (this.#paid >= total) return;
    const invoice = total > this.#billed ? await this.#insist(total - this.#billed, TIMING.invoiceTtl) : "";
    this.#billed = Math.max(this.#billed, total);
    say({ type: "bill", invoice, amount: total });
    while (this.#paid < total) await once(this.#credits, "paid", { signal });
  }

  async #insist(msats: number, life: number): Promise<string> {
    const { clock, signal } = this.#parts;
    const deadline = clock.now() + INVOICE_PATIENCE;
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
    const { purse, job, signal } = this.#parts;
    if (!purse) throw new SetupError("Asking for a payment needs a wallet. Set NWC.");
    return purse.invoice({ msats, life, description: `NIP-90 job ${job.id}` }, signal);
  }
}
