import { DAY } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { type Limits, TIMING } from "../../base/limits.js";
import type { Store } from "../../store/store.js";
import { routeHintFee } from "../../wallet/invoice.js";
import { refundFeeLimit } from "../../wallet/send-refund.js";
import type { Invoice } from "../../wallet/wallet.js";

/**
 * Bounds the routing fees of one wallet's automatic refunds. A customer can own the last hop to its wallet, and so earn
 * the fee of every refund that it provokes. NIP-47 cannot cap a fee, so there are two checks before paying.
 */
export class RefundFees {
  readonly #wallet: string;
  readonly #store: Store;
  readonly #limits: Pick<Limits, "refundFeeMsatsPerDay">;
  /** The fees of the refunds that have been allowed and may not be in the ledger yet, by job. */
  readonly #reserved = new Map<string, number>();

  constructor(wallet: string, store: Store, limits: Pick<Limits, "refundFeeMsatsPerDay">) {
    this.#wallet = wallet;
    this.#store = store;
    this.#limits = limits;
  }

  /**
   * Throws a SetupError if the invoice names too expensive a route, or the last 24 hours' fees are at their limit. Each
   * refund in flight counts as the most that it may cost, so only the last fee can pass the limit. Call `release` once
   * the try has ended.
   */
  async reserve(job: string, invoice: Invoice, now: number): Promise<void> {
    const [fee, limit] = [routeHintFee(invoice), refundFeeLimit(invoice.msats)];
    if (fee > limit) throw new SetupError(`The invoice's route costs ${fee} msats; the limit is ${limit}.`);
    this.release(job);
    const since = now - TIMING.autoRefund - DAY;
    // The debts are read first, so that a refund that ends between the two reads is not missed.
    const { owed, refunded } = await this.#store.read(async ({ payments }) => ({
      owed: await payments.automatic("owed", this.#wallet, since),
      refunded: await payments.automatic("refunded", this.#wallet, since),
    }));
    let spent = 0;
    for (const { refundedAt = 0, refundFee = 0 } of refunded) if (refundedAt > now - DAY) spent += refundFee;
    for (const debt of owed) if (debt.refund && !this.#reserved.has(debt.job)) spent += refundFeeLimit(debt.msats);
    for (const reserved of this.#reserved.values()) spent += reserved;
    if (spent >= this.#limits.refundFeeMsatsPerDay) {
      throw new SetupError(`The refunds of the last 24 hours may cost ${spent} msats in fees, which is their limit.`);
    }
    this.#reserved.set(job, limit);
  }

  /** From here on, the ledger alone says what the job's refund costs. */
  release(job: string): void {
    this.#reserved.delete(job);
  }
}
