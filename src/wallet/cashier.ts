import { type Cancel, type Clock, SECOND, sleep } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import { type OpenInvoice, SettlementWatch } from "./settlement-watch.js";
import { type Wallet, WalletRefusal } from "./wallet.js";
import { provesZap, type Zap } from "./zap.js";

/** Anyone can send receipts, so checking them gets a small share of what a wallet bears. */
const ZAP_GAP = SECOND;
const MAX_WAITING_ZAPS = 10_000;

/** What a wallet says of a payment. */
export interface Finding {
  hash: string;
  /** What it has received. 0 says that the invoice has expired unpaid. */
  msats: number;
  /** If the payment is a zap, the event that was zapped. */
  zapped: string;
}

/** What a pool wants to know of a wallet. */
export interface Inquiry {
  invoices: OpenInvoice[];
  /** The hashes of the invoices that need no more watching. */
  forgotten: string[];
  zaps: Zap[];
}

export interface CashierParts {
  wallet: Wallet;
  clock: Clock;
  log: Logger;
}

/** Stands where the wallet's secret is, and answers one connection's inquiries. It remembers nothing beyond that. */
export class Cashier {
  readonly #parts: CashierParts;
  readonly #tell: (finding: Finding) => void;
  readonly #watch: SettlementWatch;
  readonly #unsubscribe: Cancel;
  readonly #zaps: Zap[] = [];
  readonly #closed = new AbortController();

  constructor(parts: CashierParts, tell: (finding: Finding) => void) {
    const received = ({ hash, msats }: Omit<Finding, "zapped">): void => tell({ hash, msats, zapped: "" });
    this.#parts = parts;
    this.#tell = tell;
    this.#watch = new SettlementWatch({ ...parts, settled: received, closed: (hash) => received({ hash, msats: 0 }) });
    // Also for the invoices that another connection watches, or that are closed.
    this.#unsubscribe = parts.wallet.onSettled(received);
  }

  inquire({ invoices = [], forgotten = [], zaps = [] }: Partial<Inquiry>): void {
    for (const invoice of invoices) this.#watch.add(invoice);
    for (const hash of forgotten) this.#watch.remove(hash);
    const idle = this.#zaps.length === 0;
    this.#zaps.push(...zaps.slice(0, MAX_WAITING_ZAPS - this.#zaps.length));
    if (idle) void this.#checkZaps();
  }

  close(): void {
    this.#closed.abort();
    this.#watch.stop();
    this.#unsubscribe();
  }

  async #checkZaps(): Promise<void> {
    const { wallet, clock } = this.#parts;
    const { signal } = this.#closed;
    for (let [zap] = this.#zaps; zap && !signal.aborted; [zap] = this.#zaps) {
      try {
        const found = await wallet.lookup(zap.hash, signal);
        if (found.state === "settled" && provesZap(found, zap))
          this.#tell({ hash: zap.hash, msats: found.msats, zapped: zap.eventId });
      } catch (error) {
        if (!(error instanceof WalletRefusal) || /^(RATE_LIMITED|NOT_SENT)$/.test(error.code)) this.#zaps.push(zap);
      }
      await sleep(clock, ZAP_GAP, signal);
      this.#zaps.shift();
    }
  }
}
