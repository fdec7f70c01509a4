/** A decoded BOLT 11 invoice. Times are in milliseconds since the epoch. */
export interface Invoice {
  /** The encoded invoice, in lower case. */
  bolt11: string;
  /** The payment hash, in hex. */
  hash: string;
  /** The amount, in millisats. */
  msats: number;
  /** When it was issued. */
  createdAt: number;
  /** When it can no longer be paid. */
  expiresAt: number;
  /** What it is for. An invoice has either this or `descriptionHash`. */
  description?: string;
  /** The SHA-256, in hex, of a description that the invoice does not hold. */
  descriptionHash?: string;
}

/**
 * What `Wallet.makeInvoice` is asked for.
 *
 * @example
 * ```ts
 * import type { InvoiceParams } from "openagents-node/client";
 *
 * export const params: InvoiceParams = { msats: 21_000, description: "One poem", ttl: 600_000 };
 * ```
 */
export interface InvoiceParams {
  /** The amount, in millisats. */
  msats: number;
  /** What the payer is shown. */
  description: string;
  /** For how long it can be paid, in milliseconds. A wallet may choose otherwise, so go by the invoice's `expiresAt`. */
  ttl: number;
}

/** Whether a wallet receives a payment or sends it. */
export type PaymentDirection = "incoming" | "outgoing";

/** A completed payment, as our own wallet reports it. */
export interface SettledPayment {
  /** Tells this apart from the other results of a lookup. */
  state: "settled";
  /** Whether the wallet received it or sent it. */
  direction: PaymentDirection;
  /** The payment hash, in hex. */
  hash: string;
  /** The amount without fees. A payer may send more than the invoice asks. */
  msats: number;
  /** The routing fee that this wallet paid, in millisats. */
  feeMsats: number;
  /** The proof of payment, in hex. */
  preimage?: string;
  /** The invoice's description. */
  description?: string;
  /** The hash of the invoice's description, in hex. */
  descriptionHash?: string;
}

/**
 * The result of `Wallet.lookup`. "open" is an unpaid invoice or a payment under way. "failed" is a failed payment or an
 * expired invoice. "unknown" means that the wallet is sure that it has no record of the hash.
 */
export type PaymentLookup =
  SettledPayment | { state: "open" | "failed"; direction: PaymentDirection } | { state: "unknown" };

/** The result of `Wallet.pay`. */
export interface PayResult {
  /** The proof of payment, in hex. */
  preimage?: string;
  /** The routing fee, in millisats. */
  feeMsats: number;
  /** Set if the wallet did not tell the fee. `feeMsats` is then 0, and budgets count an estimate. */
  feeUnknown?: boolean;
}

/** What a connection to a wallet can do. */
export interface WalletInfo {
  /** The NIP-47 methods that this connection may use. */
  methods: string[];
  /** Whether the wallet sends notifications of incoming payments. */
  notifies: boolean;
}

/**
 * A Lightning wallet. Implement it to pay from a wallet that has no Nostr Wallet Connect URL.
 *
 * Each call must time out by itself. It rejects with a `WalletRefusal` if the wallet certainly did nothing, and
 * otherwise with an `OutcomeUnknown`. Any other error counts as an unknown outcome.
 *
 * @example
 * ```ts
 * import { type Wallet, WalletRefusal } from "openagents-node/client";
 *
 * // Refuses to pay once the balance is down to a reserve.
 * export function payAbove(wallet: Wallet, reserve: number): Wallet["pay"] {
 *   return async (bolt11, signal) => {
 *     if ((await wallet.balance(signal)) <= reserve) throw new WalletRefusal("QUOTA_EXCEEDED", "Only the reserve is left.");
 *     return wallet.pay(bolt11, signal);
 *   };
 * }
 * ```
 */
export interface Wallet {
  /** Identifies the wallet in records of invoices and payments. It must be stable, and safe to publish. */
  readonly id: string;
  /** Creates an invoice for exactly the amount asked. */
  makeInvoice(params: InvoiceParams, signal?: AbortSignal): Promise<Invoice>;
  /** Finds an invoice or a payment by its payment hash. This is how an unknown outcome is resolved. */
  lookup(hash: string, signal?: AbortSignal): Promise<PaymentLookup>;
  /** Makes one attempt to pay, with no retry. The caller has checked the amount and the budget. */
  pay(bolt11: string, signal?: AbortSignal): Promise<PayResult>;
  /** Reports incoming payments until the returned function is called. One may be missed, or reported twice. */
  onSettled(listener: (payment: SettledPayment) => void): () => void;
  /** Returns what this connection can do. */
  info(signal?: AbortSignal): Promise<WalletInfo>;
  /** Returns the balance in millisats. */
  balance(signal?: AbortSignal): Promise<number>;
  /** Closes the connection, and ends the calls that are waiting. */
  close(): void;
}

/**
 * The wallet did not do what was asked, and will not do it later. A payment that is refused fails at once, and its
 * amount goes back to the budget. Only after the code PAYMENT_FAILED is it looked up first, since NIP-47 lets that code
 * stand for a time-out.
 *
 * @example
 * ```ts
 * import { WalletRefusal } from "openagents-node/client";
 *
 * export function checkBalance(balance: number, msats: number): void {
 *   if (balance < msats) throw new WalletRefusal("INSUFFICIENT_BALANCE", `The wallet has only ${balance} msats.`);
 * }
 * ```
 */
export class WalletRefusal extends Error {
  override readonly name = "WalletRefusal";
  /** One of NIP-47's error codes, such as INSUFFICIENT_BALANCE, or NOT_SENT if the request never left. */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }

  /**
   * Whether the same request may succeed later.
   * @internal
   */
  get temporary(): boolean {
    return this.code === "RATE_LIMITED" || this.code === "NOT_SENT";
  }
}

/**
 * No usable reply came: the wallet may have done what was asked, or may still do it. Such a payment is never sent
 * again. It counts against the budget, and is looked up until its outcome is known.
 *
 * @example
 * ```ts
 * import { OutcomeUnknown, type PayResult } from "openagents-node/client";
 *
 * declare function askMyNode(bolt11: string): Promise<PayResult>;
 *
 * export function pay(bolt11: string): Promise<PayResult> {
 *   return askMyNode(bolt11).catch((cause) => Promise.reject(new OutcomeUnknown("The node did not answer.", { cause })));
 * }
 * ```
 */
export class OutcomeUnknown extends Error {
  override readonly name = "OutcomeUnknown";
}
