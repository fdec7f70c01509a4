import type { Cancel } from "../base/clock.js";

/** What a BOLT 11 invoice says. Times are in milliseconds. */
export interface Invoice {
  bolt11: string;
  /** The payment hash, in hex. */
  hash: string;
  msats: number;
  createdAt: number;
  expiresAt: number;
  description?: string;
  descriptionHash?: string;
}

export interface InvoiceParams {
  msats: number;
  description: string;
  /** For how long it can be paid, in milliseconds. A wallet may choose otherwise: go by the invoice's `expiresAt`. */
  life: number;
}

export type PaymentDirection = "incoming" | "outgoing";

/** A payment that has gone through, as our own wallet tells it. */
export interface SettledPayment {
  state: "settled";
  direction: PaymentDirection;
  hash: string;
  /** Without fees. A payer may send more than the invoice asks. */
  msats: number;
  feeMsats: number;
  preimage?: string;
  description?: string;
  descriptionHash?: string;
}

/** "failed" is also an invoice that has expired. "unknown" is the wallet's word that it has no such payment. */
export type PaymentLookup =
  SettledPayment | { state: "open" | "failed"; direction: PaymentDirection } | { state: "unknown" };

export interface PayResult {
  preimage?: string;
  feeMsats: number;
}

export interface WalletInfo {
  /** The NIP-47 methods that this connection may use. */
  methods: string[];
  /** Whether it tells of payments unasked. */
  notifies: boolean;
}

/** A Lightning wallet. Each call ends by itself in time, and rejects only with one of the two errors below. */
export interface Wallet {
  /** Tells which wallet made an invoice. It is stable, and safe to publish. */
  readonly id: string;
  makeInvoice(order: InvoiceParams, signal?: AbortSignal): Promise<Invoice>;
  lookup(hash: string, signal?: AbortSignal): Promise<PaymentLookup>;
  /** Asks once, with no checks. To pay within a budget and never twice, use a `Payer`. */
  pay(bolt11: string, signal?: AbortSignal): Promise<PayResult>;
  /** Tells of incoming payments. One may be missed, or told twice. */
  onSettled(listener: (settlement: SettledPayment) => void): Cancel;
  info(signal?: AbortSignal): Promise<WalletInfo>;
  /** In millisats. */
  balance(signal?: AbortSignal): Promise<number>;
  close(): void;
}

/** The wallet did not do what was asked, and will not. */
export class WalletRefusal extends Error {
  override readonly name = "WalletRefusal";
  /** One of NIP-47's codes, or NOT_SENT if the request never left. */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

/** No usable reply came. The wallet may have done what was asked, or may yet do it. */
export class OutcomeUnknown extends Error {
  override readonly name = "OutcomeUnknown";
}
