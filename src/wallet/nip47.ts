import { SECOND } from "../base/clock.js";
import type { Fields } from "../base/json.js";
import { isHex32 } from "../nostr/event.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import { readInvoice } from "./invoice.js";
import { isMsats, quoteUntrusted } from "./untrusted.js";
import { type Invoice, OutcomeUnknown, type PaymentLookup, type PayResult, WalletRefusal } from "./wallet.js";

export const NWC_KINDS = { info: 13194, request: 23194, response: 23195 };
export const NOTIFICATION_KINDS: Record<EncryptionScheme, number> = { nip04: 23196, nip44: 23197 };
export const ENCRYPTION_NAMES: Record<EncryptionScheme, string> = { nip04: "nip04", nip44: "nip44_v2" };

export type Nip47Method =
  "make_invoice" | "lookup_invoice" | "list_transactions" | "pay_invoice" | "get_info" | "get_balance";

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
  "UNSUPPORTED_ENCRYPTION",
  "PAYMENT_FAILED",
  "NOT_FOUND",
];

/** The error for a reply that has an `error` field. */
export function nip47Error(method: Nip47Method, code: string, message: unknown): WalletRefusal | OutcomeUnknown {
  return DEFINITE_CODES.includes(code)
    ? new WalletRefusal(code, `The wallet refused ${method} with ${code}: ${quoteUntrusted(message)}.`)
    : new OutcomeUnknown(`The wallet had an error in ${method}: ${quoteUntrusted(message)}.`);
}

/** The error for a request that never left this process, and so had no effect. */
export function notSentError(method: Nip47Method, reason: string): WalletRefusal {
  return new WalletRefusal("NOT_SENT", `Could not send ${method} to the wallet: ${reason.replace(/\.$/, "")}.`);
}

/** The error for a request that may have reached the wallet, and got no reply. */
export function unknownOutcomeError(method: Nip47Method, reason: string): OutcomeUnknown {
  return new OutcomeUnknown(`The outcome of ${method} is unknown: ${reason.replace(/\.$/, "")}.`);
}

/** Why a wait ended without a reply: the caller's signal, or else the time-out. */
export function noReplyReason(timeout: number, signal: AbortSignal): string {
  return signal.aborted ? "the wait was ended" : `no reply came within ${timeout / SECOND} s`;
}

/** Reads the transaction in a reply or a notification. Returns `undefined` if it is malformed. */
export function readTransaction(fields: Fields): PaymentLookup | undefined {
  const { type: direction, payment_hash: hash, amount: msats } = fields;
  if ((direction !== "incoming" && direction !== "outgoing") || !isHex32(hash)) return undefined;
  // Older wallets send no state. A preimage does not prove payment: a wallet knows those of its unpaid invoices too.
  const state = textOf(fields.state)?.toLowerCase() ?? (fields.settled_at ? "settled" : "pending");
  if (state === "pending" || state === "accepted") return { state: "open", direction };
  if (state === "failed" || state === "expired") return { state: "failed", direction };
  if (state !== "settled" || !isMsats(msats)) return undefined;
  const invoice = readInvoiceField(fields);
  return {
    state,
    direction,
    hash,
    msats,
    ...readPayResult(fields),
    description: textOf(fields.description) ?? invoice?.description,
    descriptionHash: textOf(fields.description_hash) ?? invoice?.descriptionHash,
  };
}

export function readPayResult({ preimage, fees_paid: fee }: Fields): PayResult {
  return { preimage: textOf(preimage), feeMsats: isMsats(fee) ? fee : 0 };
}

/** Decodes the `invoice` field. Returns `undefined` if it is missing or invalid. */
export function readInvoiceField({ invoice }: Fields): Invoice | undefined {
  try {
    return typeof invoice === "string" ? readInvoice(invoice) : undefined;
  } catch {
    return undefined;
  }
}

function textOf(value: unknown): string | undefined {
  return typeof value === "string" && value ? value : undefined;
}
