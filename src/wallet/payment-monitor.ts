import { type Cancel, type Clock, SECOND, sleep } from "../base/clock.js";
import { TIMING } from "../base/limits.js";
import type { Logger } from "../base/logger.js";
import type { Nip47Wallet } from "./nip47-wallet.js";
import { type OpenInvoice, SettlementPoller } from "./settlement-poller.js";
import { WalletRefusal } from "./wallet.js";
import { provesZap, type Zap } from "./zap.js";

/** Anyone can send zap receipts, so checking them may use only a small share of the wallet's rate limit. */
const ZAP_LOOKUP_INTERVAL = SECOND;
const MAX_WAITING_ZAPS = 10_000;
const BILLING_RETRY_INTERVAL = 5 * SECOND;

/** A wallet's report that an invoice was paid or has expired, or that it has made one for an `UnbilledResult`. */
export interface PaymentUpdate {
  hash: string;
  /** The amount received. 0 means that the invoice expired unpaid. */
  msats: number;
  /** The id of the event that was zapped, or "" if the payment is no zap. */
  zapped: string;
  /** The new invoice for the `UnbilledResult` with this hash, or "" if this reports none. */
  invoice: string;
}

/** A result that was sent without its invoice, since the wallet gave none at the time. */
export interface UnbilledResult {
  /** Stands in for the payment hash until there is an invoice. */
  hash: string;
  job: string;
  msats: number;
}

/** A pool's request to start or stop watching invoices, to check zap receipts, and to make overdue invoices. */
export interface WatchRequest {
  invoices: OpenInvoice[];
  /** The hashes of the invoices that need no more watching. */
  forgotten: string[];
  zaps: Zap[];
  unbilled: UnbilledResult[];
}

export interface PaymentMonitorDeps {
  wallet: Nip47Wallet;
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
  readonly #unbilled = new Map<string, UnbilledResult>();
  #billing = false;
  readonly #closed = new AbortController();

  constructor(deps: PaymentMonitorDeps, onUpdate: (update: PaymentUpdate) => void) {
    const received = ({ hash, msats }: Pick<PaymentUpdate, "hash" | "msats">): void =>
      onUpdate({ hash, msats, zapped: "", invoice: "" });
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

  watch({ invoices = [], forgotten = [], zaps = [], unbilled = [] }: Partial<WatchRequest>): void {
    for (const invoice of invoices) this.#poller.add(invoice);
    for (const hash of forgotten) {
      this.#poller.remove(hash);
      this.#unbilled.delete(hash);
    }
    for (const result of unbilled) this.#unbilled.set(result.hash, result);
    if (!this.#billing) void this.#bill();
    const idle = this.#zaps.length === 0;
    this.#zaps.push(...zaps.slice(0, MAX_WAITING_ZAPS - this.#zaps.length));
    if (idle) void this.#checkZaps();
  }

  close(): void {
    this.#closed.abort();
    this.#poller.stop();
    this.#unsubscribe();
  }

  /** Makes the overdue invoices one by one. One that fails goes to the back, so that it holds up no other. */
  async #bill(): Promise<void> {
    const { wallet, clock } = this.#deps;
    const { signal } = this.#closed;
    this.#billing = true;
    for (const [hash, { job, msats }] of this.#unbilled) {
      if (signal.aborted) break;
      const terms = { msats, ttl: TIMING.requestTtl, description: `NIP-90 job ${job}` };
      const invoice = await wallet.makeInvoice(terms, signal).catch(() => sleep(clock, BILLING_RETRY_INTERVAL, signal));
      if (!this.#unbilled.delete(hash)) continue;
      if (invoice) this.#onUpdate({ hash, msats: 0, zapped: "", invoice: invoice.bolt11 });
      else this.#unbilled.set(hash, { hash, job, msats });
    }
    this.#billing = false;
  }

  /** Works through the queue. A zap stays at its head during its lookup, which tells `watch` that this is running. */
  async #checkZaps(): Promise<void> {
    const { wallet, clock } = this.#deps;
    const { signal } = this.#closed;
    for (let [zap] = this.#zaps; zap && !signal.aborted; [zap] = this.#zaps) {
      wallet.pacer.spend();
      try {
        const found = await wallet.received(zap.hash, signal);
        if (found && provesZap(found, zap))
          this.#onUpdate({ hash: zap.hash, msats: found.msats, zapped: zap.eventId, invoice: "" });
      } catch (error) {
        if (!(error instanceof WalletRefusal) || error.temporary) this.#zaps.push(zap);
      }
      // Waiting twice as long as the pacer asks leaves at least half of the lookups to the open invoices.
      await sleep(clock, Math.max(ZAP_LOOKUP_INTERVAL, 2 * wallet.pacer.delay), signal);
      this.#zaps.shift();
    }
  }
}
