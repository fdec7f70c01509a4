import { type Cancel, type Clock, SECOND, sleep } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import { type OpenInvoice, SettlementPoller } from "./settlement-poller.js";
import { type Wallet, WalletRefusal } from "./wallet.js";
import { provesZap, type Zap } from "./zap.js";

/** Anyone can send zap receipts, so checking them may use only a small share of the wallet's rate limit. */
const ZAP_LOOKUP_INTERVAL = SECOND;
const MAX_WAITING_ZAPS = 10_000;

/** A wallet's report that an invoice was paid or has expired. */
export interface PaymentUpdate {
  hash: string;
  /** The amount received. 0 means that the invoice expired unpaid. */
  msats: number;
  /** The id of the event that was zapped, or "" if the payment is no zap. */
  zapped: string;
}

/** A pool's request to start or stop watching invoices, and to check zap receipts against the wallet. */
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

/**
 * Watches a wallet for one connection to a pool. It runs in the process that has the wallet's secret, so that the pool
 * needs none. It stores nothing: the pool sends its requests again on a new connection.
 */
export class PaymentMonitor {
  readonly #deps: PaymentMonitorDeps;
  readonly #onUpdate: (update: PaymentUpdate) => void;
  readonly #poller: SettlementPoller;
  readonly #unsubscribe: Cancel;
  readonly #zaps: Zap[] = [];
  readonly #closed = new AbortController();

  constructor(deps: PaymentMonitorDeps, onUpdate: (update: PaymentUpdate) => void) {
    const received = ({ hash, msats }: Omit<PaymentUpdate, "zapped">): void => onUpdate({ hash, msats, zapped: "" });
    this.#deps = deps;
    this.#onUpdate = onUpdate;
    this.#poller = new SettlementPoller({
      ...deps,
      settled: received,
      closed: (hash) => received({ hash, msats: 0 }),
    });
    // This also reports payments of invoices that the poller does not have: those of another connection, or closed ones.
    this.#unsubscribe = deps.wallet.onSettled(received);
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

  /** Works through the queue. A zap stays at its head during its lookup, which tells `watch` that this is running. */
  async #checkZaps(): Promise<void> {
    const { wallet, clock } = this.#deps;
    const { signal } = this.#closed;
    for (let [zap] = this.#zaps; zap && !signal.aborted; [zap] = this.#zaps) {
      try {
        const found = await wallet.lookup(zap.hash, signal);
        if (found.state === "settled" && provesZap(found, zap))
          this.#onUpdate({ hash: zap.hash, msats: found.msats, zapped: zap.eventId });
      } catch (error) {
        if (!(error instanceof WalletRefusal) || error.temporary) this.#zaps.push(zap);
      }
      await sleep(clock, ZAP_LOOKUP_INTERVAL, signal);
      this.#zaps.shift();
    }
  }
}
