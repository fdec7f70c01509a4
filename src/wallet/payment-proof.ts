import { SECOND } from "../base/clock.js";
import { looksPaid, toSettledPayment, type WalletTransaction } from "./transaction.js";
import { OutcomeUnknown, type PaymentLookup, type SettledPayment } from "./wallet.js";

/** Allows for a payment that is under way as its invoice expires. */
export const EXPIRY_GRACE = 30 * SECOND;

/**
 * Searches the account's own history, which unlike a lookup holds nothing that has failed and nothing of other
 * accounts. Returns the entries with the transaction's hash, or `undefined` if the connection may not read the history.
 * With `inFlight`, it includes the outgoing payments that are under way.
 */
export type SearchHistory = (inFlight?: boolean) => Promise<WalletTransaction[] | undefined>;

/** What is known beside a wallet's reply to a lookup. */
export interface LookupEvidence {
  /** When the wallet replied, by its own clock. */
  walletTime: number;
  /** Whether the wallet has answered our request to pay this invoice with an error. */
  payRefused: boolean;
  history: SearchHistory;
}

/**
 * Decides what a wallet's reply to a lookup proves. Wallets differ in what their words mean, so no rule here asks which
 * wallet it is: each holds for all of them. What is not proven stays open.
 */
export function judgeLookup(found: WalletTransaction, evidence: LookupEvidence): Promise<PaymentLookup> {
  return found.direction === "incoming" ? judgeIncoming(found, evidence) : judgeOutgoing(found, evidence);
}

async function judgeIncoming(found: WalletTransaction, evidence: LookupEvidence): Promise<PaymentLookup> {
  const { walletTime, history } = evidence;
  const { direction, state, expiresAt } = found;
  if (looksPaid(found)) {
    const claimed = toSettledPayment(found);
    if (state && claimed) return claimed;
    const entries = await history();
    const witnessed = entries && paidEntry(entries);
    if (witnessed) return witnessed;
    // Coinos shows the invoices of its other accounts too.
    if (entries && state) return { state: "unknown" };
    if (!entries) {
      // An invoice cannot have been closed for its expiry before it has expired.
      if (claimed && expiresAt && walletTime < expiresAt) return claimed;
      throw new OutcomeUnknown(
        "The wallet does not say whether an invoice was paid or has expired. Allow its connection list_transactions.",
      );
    }
  }
  const closed = expiresAt ? walletTime >= expiresAt + EXPIRY_GRACE : state === "expired";
  return { state: state === "failed" || (closed && state !== "accepted") ? "failed" : "open", direction };
}

async function judgeOutgoing(found: WalletTransaction, evidence: LookupEvidence): Promise<PaymentLookup> {
  const { payRefused, history } = evidence;
  const { direction, state, dated, preimage } = found;
  const open = { state: "open", direction } as const;
  const failed = { state: "failed", direction } as const;
  if (state === "settled" || (preimage && looksPaid(found))) return toSettledPayment(found) ?? open;
  // Alby Hub says "expired" of a payment that is still in flight.
  if (state) return state === "failed" ? failed : open;
  if (dated) {
    // It is over, without a preimage: on LNbits it has failed, or was paid through a node that gives none.
    const entries = await history();
    if (entries) return paidEntry(entries) ?? failed;
    return payRefused ? failed : open;
  }
  // Coinos and Electrum show a failed payment like one in flight, except that Coinos then gives no amount. Coinos also
  // reports failure for payments that go on, so the history decides.
  if (!payRefused && found.msats !== undefined) return open;
  return (await history(true))?.length === 0 ? failed : open;
}

/** Of a payment to ourselves, the history has both sides. The incoming one is preferred. */
export function paidEntry(entries: WalletTransaction[]): SettledPayment | undefined {
  const paid = entries.filter(looksPaid);
  const entry = paid.find(({ direction }) => direction === "incoming") ?? paid[0];
  return entry && toSettledPayment(entry);
}
