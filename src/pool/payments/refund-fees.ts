import { DAY } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { type Limits, TIMING } from "../../base/limits.js";
import type { Store } from "../../store/store.js";
import { routeHintFee } from "../../wallet/invoice.js";
import type { Invoice } from "../../wallet/wallet.js";

/** A refund's fee may be 1% of it, or this many millisats if that is more. Alby Hub allows the same. */
const SMALLEST_FEE_LIMIT = 10_000;

/**
 * Bounds the routing fees of one wallet's automatic refunds. A customer can own the last hop to its wallet, and so earn
 * the fee of every refund that it provokes. NIP-47 cannot cap a fee, so there are two checks before paying.
 */
export class RefundFees {
  readonly #wallet: string;
  readonly #store: Store;
  readonly #limits: Pick<Limits, "refundFeeMsatsPerDay">;

  constructor(wallet: string, store: Store, limits: Pick<Limits, "refundFeeMsatsPerDay">) {
    this.#wallet = wallet;
    this.#store = store;
    this.#limits = limits;
  }

  /** Throws a SetupError if the invoice names too expensive a route, or the last 24 hours' fees are at their limit. */
  async check(invoice: Invoice, now: number): Promise<void> {
    const [fee, limit] = [routeHintFee(invoice), Math.max(SMALLEST_FEE_LIMIT, invoice.msats / 100)];
    if (fee > limit) throw new SetupError(`The invoice's route costs ${fee} msats; the limit is ${limit}.`);
    const since = now - TIMING.autoRefund - DAY;
    const refunded = await this.#store.read((tables) => tables.payments.automatic("refunded", this.#wallet, since));
    const spent = refunded.reduce(
      (sum, one) => sum + ((one.refundedAt ?? 0) > now - DAY ? (one.refundFee ?? 0) : 0),
      0,
    );
    if (spent >= this.#limits.refundFeeMsatsPerDay) {
      throw new SetupError(`The refunds of the last 24 hours have cost ${spent} msats in fees, which is their limit.`);
    }
  }
}
