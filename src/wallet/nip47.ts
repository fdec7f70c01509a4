import { SECOND } from "../base/clock.js";
import type { Fields } from "../base/json.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import { readInvoice } from "./invoice.js";
import { isMsats, quoteUntrusted } from "./untrusted.js";
import { type Invoice, OutcomeUnknown, type PayResult, WalletRefusal } from "./wallet.js";

export const NWC_KINDS = { info: 13194, request: 23194, response: 23195 };
export const NOTIFICATION_KINDS: Record<EncryptionScheme, number> = { nip04: 23196, nip44: 23197 };
export const ENCRYPTION_NAMES: Record<EncryptionScheme, string> = { nip04: "nip04", nip44: "nip44_v2" };

export type Nip47Method =
  "make_invoice" | "lookup_invoice" | "list_transactions" | "pay_invoice" | "get_info" | "get_balance";

/** A wallet's reply to a command that succeeded. */
export interface Nip47Result {
  result: Fields;
  /** When the wallet replied, by its own clock. */
  walletTime: number;
}

/**
 * The error codes which mean that the wallet did nothing. INTERNAL and OTHER are not among them, since a wallet also
 * returns those when it has lost track of a payment that is under way.
 */
const DEFINITE_CODES = [
  "RATE_LIMITED",
  "NOT_IMPLEMENTED",
  "INSUFFICIENT_BALANCE",
  "QUOTA_EXCEEDED",
  "RESTRICTED",
  "UNAUTHORIZED",
  // Alby Hub's code for a connection that has lapsed.
  "EXPIRED",
  "UNSUPPORTED_ENCRYPTION",
  "PAYMENT_FAILED",
  "NOT_FOUND",
];

/** The error for a reply that has an `error` field. */
export function nip47Error(method: Nip47Method, code: string, message: unknown): WalletRefusal | OutcomeUnknown {
  const refusal = `The wallet refused ${method} with ${code}: ${quoteUntrusted(message)}.`;
  if (DEFINITE_CODES.includes(code)) return new WalletRefusal(code, refusal);
  // Alby Hub and Coinos report a failed payment as INTERNAL. After PAYMENT_FAILED a payer looks the payment up, which
  // tells that from one that is still under way.
  if (method === "pay_invoice") return new WalletRefusal("PAYMENT_FAILED", refusal);
  // LNbits has no code for this.
  if (method === "lookup_invoice" && message === "Payment not found") return new WalletRefusal("NOT_FOUND", refusal);
  return new OutcomeUnknown(`The wallet had an error in ${method}: ${quoteUntrusted(message)}.`);
}

/** Whether the wallet refused because it lacks a command, or does not allow it to this connection. */
export function isCommandUnavailable(error: unknown): boolean {
  return error instanceof WalletRefusal && ["RESTRICTED", "NOT_IMPLEMENTED"].includes(error.code);
}

/** The error for a request that never left this process, and so had no effect. */
export function notSentError(method: Nip47Method, reason: string): WalletRefusal {
  return new WalletRefusal("NOT_SENT", `Could not send ${method} to the wallet: ${reason.replace(/\.$/, "")}.`);
}

/** The error for a request that may have reached the wallet, and got no reply. */
export function unknownOutcomeError(method: Nip47Method, reason: string): OutcomeUnknown {
  return new OutcomeUnknown(`The outcome of ${method} is unknown: ${reason.replace(/\.$/, "")}.`);
}

/** Throws the error for a reply that lacks what its command must give. */
export function malformedReply(method: Nip47Method): never {
  throw new OutcomeUnknown(`The wallet's reply to ${method} does not follow NIP-47.`);
}

/** Why a wait ended without a reply: the caller's signal, or else the time-out. */
export function noReplyReason(timeout: number, signal: AbortSignal): string {
  return signal.aborted ? "the wait was ended" : `no reply came within ${timeout / SECOND} s`;
}

export function readPayResult({ preimage, fees_paid: fee }: Fields): PayResult {
  return {
    preimage: typeof preimage === "string" && preimage ? preimage : undefined,
    feeMsats: isMsats(fee) ? fee : 0,
  };
}

/** Decodes the `invoice` field. Returns `undefined` if it is missing or invalid. */
export function readInvoiceField({ invoice }: Fields): Invoice | undefined {
  try {
    return typeof invoice === "string" ? readInvoice(invoice) : undefined;
  } catch {
    return undefined;
  }
}
