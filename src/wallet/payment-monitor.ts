import { type Cancel, type Clock, SECOND, sleep } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import { type OpenInvoice, SettlementPoller } from "./settlement-poller.js";
import { type Wallet, WalletRefusal } from "./wallet.js";
import { provesZap, type Zap } from "./zap.js";

/** Anyone can send receipts, so checking them gets a small share of what a wallet bears. */
const ZAP_LOOKUP_INTERVAL = SECOND;
const MAX_WAITING_ZAPS = 10_000;

/** What a wallet says of a payment. */
export interface PaymentUpdate {
  hash: string;
  /** What it has received. 0 says that the invoice has expired unpaid. */
  msats: number;
  /** If the payment is a zap, the event that was zapped. */
  zapped: string;
}

/** What a pool wants to know of a wallet. */
export interface WatchRequest {
  invoices: OpenInvoice[];
  /** The hashes of the invoices that need no more watching. */
  forgotten: string[];
  zaps: Zap[];
}

export interface PaymentMonitorDeps {
  wallet: Wallet;
  clock: Clock;
  log: Logger;
}

/** Stands where the wallet's secret is, and answers one connection's inquiries. It remembers nothing beyond that. */
export class PaymentMonitor {
  readonly #deps: PaymentMonitorDeps;
  readonly #onUpdate: (finding: PaymentUpdate) => void;
  readonly #poller: SettlementPoller;
  readonly #unsubscribe: Cancel;
  readonly #zaps: Zap[] = [];
  readonly #closed = new AbortController();

  constructor(parts: PaymentMonitorDeps, tell: (finding: PaymentUpdate) => void) {
    const received = ({ hash, msats }: Omit<PaymentUpdate, "zapped">): void => tell({ hash, msats, zapped: "" });
    this.#deps = parts;
    this.#onUpdate = tell;
    this.#poller = new SettlementPoller({
      ...parts,
      settled: received,
      closed: (hash) => received({ hash, msats: 0 }),
    });
    // Also for the invoices that another connection watches, or that are closed.
    this.#unsubscribe = parts.wallet.onSettled(received);
  }

  watch({ invoices = [], forgotten = [], zaps = [] }: Partial<WatchRequest>): void {
    for (const invoice of invoices) this.#poller.add(invoice);
    for (const hash of forgotten) this.#poller.remove(hash);
    const idle = this.#zaps.length === 0;
    this.#zaps.push(...zaps.slice(0, MAX_WAITING_ZAPS - this.#zaps.length));
    if (idle) void this.#checkZaps();
  }

  close(): void {
    this.#closed.abort();
    this.#poller.stop();
    this.#unsubscribe();
  }

  async #checkZaps(): Promise<void> {
    const { wallet, clock } = this.#deps;
    const { signal } = this.#closed;
    for (let [zap] = this.#zaps; zap && !signal.aborted; [zap] = this.#zaps) {
      try {
        const found = await wallet.lookup(zap.hash, signal);
        if (found.state === "settled" && provesZap(found, zap))
          this.#onUpdate({ hash: zap.hash, msats: found.msats, zapped: zap.eventId });
      } catch (error) {
        if (!(error instanceof WalletRefusal) || /^(RATE_LIMITED|NOT_SENT)$/.test(error.code)) this.#zaps.push(zap);
      }
      await sleep(clock, ZAP_LOOKUP_INTERVAL, signal);
      this.#zaps.shift();
    }
  }
}
