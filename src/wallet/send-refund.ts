import { type Clock, MINUTE } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { withTimeout } from "../base/timeout.js";
import { MemoryAttempts } from "./attempts.js";
import { Budget } from "./budget.js";
import type { Nip47Wallet } from "./nip47-wallet.js";
import { Payer, PaymentError } from "./payer.js";
import { EXPIRY_GRACE } from "./payment-proof.js";

/** How long one try may take. If the outcome is still unknown then, a later order looks the payment up. */
export const REFUND_TIMEOUT = MINUTE;

/** A refund's fee may be 1% of it, or this many millisats if that is more. Alby Hub allows the same. */
const SMALLEST_FEE_LIMIT = 10_000;

/** The most that a refund's route may cost. A fee that is not known counts as this much. */
export function refundFeeLimit(msats: number): number {
  return Math.max(SMALLEST_FEE_LIMIT, Math.floor(msats / 100));
}

/** A refund that the pool has recorded, for whoever holds the wallet to carry out. */
export interface RefundOrder {
  /** `hash`, `msats` and `expiresAt` are those of the customer's invoice. */
  hash: string;
  msats: number;
  expiresAt: number;
  /** The invoice. If it is empty, the payment is only to be looked up. */
  bolt11: string;
  /** Whether an earlier order for this invoice has ended with no known outcome. */
  resumed: boolean;
  /** The hashes of the payments that it gives back. */
  payments: string[];
}

/** After "unknown", the money may have been sent. */
export type RefundOutcome = { state: "paid"; feeMsats: number } | { state: "failed" | "unknown"; reason: string };

export interface SendRefundDeps {
  wallet: Nip47Wallet;
  clock: Clock;
  /** Is called before any money is sent. It throws to refuse the order. */
  approve?(order: RefundOrder, signal: AbortSignal): Promise<void>;
}

/** Pays an order's invoice, unless the wallet has paid it or is paying it. It never rejects. */
export function sendRefund(order: RefundOrder, deps: SendRefundDeps): Promise<RefundOutcome> {
  return withTimeout(deps.clock, REFUND_TIMEOUT, async (signal) => {
    return (await earlierOutcome(order, deps, signal)) ?? (await pay(order, deps, signal));
  });
}

/** Follows up an earlier payment of the invoice. Returns `undefined` if there is none, and it is to be paid now. */
async function earlierOutcome(
  order: RefundOrder,
  deps: SendRefundDeps,
  signal: AbortSignal,
): Promise<RefundOutcome | undefined> {
  const { hash, expiresAt, bolt11, resumed } = order;
  const { wallet, clock } = deps;
  const unknown = (why: string): RefundOutcome => ({
    state: "unknown",
    reason: `Payment ${hash} may have been made, so no other is sent. ${why}`,
  });
  try {
    const found = await wallet.lookup(hash, signal);
    if (found.state === "settled") return { state: "paid", feeMsats: found.feeMsats };
    if (found.state === "open" && found.direction === "outgoing") {
      const repeatable = bolt11 && (await wallet.mayRepeat(hash, signal).catch(() => false));
      const repeat = repeatable ? await pay(order, deps, signal) : undefined;
      return repeat?.state === "paid" ? repeat : unknown("It is under way.");
    }
  } catch (error) {
    if (resumed) return unknown(messageOf(error));
  }
  if (clock.now() >= expiresAt + EXPIRY_GRACE) return { state: "failed", reason: "Its invoice has expired unpaid." };
  return bolt11 ? undefined : unknown("The wallet does not have it yet.");
}

async function pay(order: RefundOrder, deps: SendRefundDeps, signal: AbortSignal): Promise<RefundOutcome> {
  const { wallet, clock, approve } = deps;
  const { hash, bolt11, msats } = order;
  try {
    await approve?.(order, signal);
    // The pool has the lasting record of this attempt.
    const payer = new Payer({ wallet, attempts: new MemoryAttempts(), clock });
    const paid = await payer.pay({ purpose: hash, bolt11, msats, budget: new Budget(msats) }, signal);
    return { state: "paid", feeMsats: paid.feeUnknown ? refundFeeLimit(msats) : paid.feeMsats };
  } catch (error) {
    const unknown = error instanceof PaymentError && error.fault === "unknown";
    return { state: unknown ? "unknown" : "failed", reason: messageOf(error) };
  }
}
