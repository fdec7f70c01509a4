import { backoff } from "../base/backoff.js";
import { type Clock, MINUTE, SECOND } from "../base/clock.js";
import type { Nip47Wallet } from "./nip47-wallet.js";
import type { Invoice, SettledPayment } from "./wallet.js";

/**
 * Looks for the payments of many invoices in a wallet's history, where one request does the work of many lookups. It is
 * only a short cut: an invoice that it does not find must still be looked up.
 */
export class HistoryScan {
  readonly #wallet: Nip47Wallet;
  readonly #clock: Clock;
  readonly #since: number;
  /** The hashes that it has not found yet. */
  readonly #missing: Set<string>;
  /** Unset once the scan has ended. */
  #offset: number | undefined = 0;
  #wastedPages = 0;
  #failures = 0;
  /** The monotonic time from which the next page may be read. */
  #readyAt = Number.NEGATIVE_INFINITY;

  constructor(wallet: Nip47Wallet, clock: Clock, invoices: Pick<Invoice, "hash" | "createdAt">[]) {
    this.#wallet = wallet;
    this.#clock = clock;
    this.#since = invoices.reduce((oldest, { createdAt }) => Math.min(oldest, createdAt), Number.POSITIVE_INFINITY);
    this.#missing = new Set(invoices.map(({ hash }) => hash));
  }

  /** It ends with the history, or once it has wasted as many requests as looking up the rest would take. */
  get ended(): boolean {
    return this.#offset === undefined || this.#wastedPages >= this.#missing.size;
  }

  /** False while a page is being read, and for a while after a failure. */
  get ready(): boolean {
    return !this.ended && this.#clock.monotonic() >= this.#readyAt;
  }

  /** Reads the next page, and returns all incoming payments on it. It never rejects. */
  async next(signal: AbortSignal): Promise<SettledPayment[]> {
    this.#readyAt = Number.POSITIVE_INFINITY;
    try {
      const { payments, next } = await this.#wallet.history.receivedSince(this.#since, this.#offset ?? 0, signal);
      if (payments.filter(({ hash }) => this.#missing.delete(hash)).length === 0) this.#wastedPages++;
      this.#offset = next;
      this.#readyAt = Number.NEGATIVE_INFINITY;
      this.#failures = 0;
      return payments;
    } catch {
      // The connection may not be allowed the history. If the wallet is away, the lookups say so.
      this.#readyAt = this.#clock.monotonic() + backoff(++this.#failures, 5 * SECOND, 10 * MINUTE);
      return [];
    }
  }
}
