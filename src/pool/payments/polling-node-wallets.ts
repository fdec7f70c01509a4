import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { type Clock, repeat } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import { type Logger, silentLogger } from "../../base/logger.js";
import type { Dial } from "../../relay-client/socket.js";
import { inBackground } from "../../store/in-background.js";
import { parseNwc } from "../../wallet/nwc-url.js";
import { NwcWallet } from "../../wallet/nwc-wallet.js";
import { PaymentMonitor } from "../../wallet/payment-monitor.js";
import type { Wallet } from "../../wallet/wallet.js";
import type { WatchInvoices } from "./invoice-watcher.js";
import type { PaymentLedger } from "./payment-ledger.js";

const MAX_WALLETS = 256;
/** Longer than an invoice lives, so that the last one is followed to its end. */
const KEPT = 2 * TIMING.requestTtl;

export interface PollingNodeWalletsDeps {
  watchInvoices: WatchInvoices;
  ledger: PaymentLedger;
  dialStranger: Dial;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

interface Lent {
  wallet: Wallet;
  usedAt: number;
  close(): void;
}

/** The wallets whose secrets polling nodes send with their calls. They are kept in memory alone, and never logged. */
export class PollingNodeWallets {
  readonly #deps: PollingNodeWalletsDeps;
  readonly #wallets = new LRUCache<string, Lent>({ max: MAX_WALLETS, dispose: (lent) => lent.close() });

  constructor(deps: PollingNodeWalletsDeps) {
    const { clock, signal } = deps;
    this.#deps = deps;
    signal.addEventListener("abort", () => this.#wallets.clear());
    void repeat(clock, TIMING.reannounce, signal, () => {
      for (const [key, { usedAt }] of [...this.#wallets]) if (usedAt < clock.now() - KEPT) this.#wallets.delete(key);
    });
  }

  /** Its open invoices are followed from now on. Throws a SetupError if the URL is unusable. */
  of(url: string): Wallet {
    const key = hash("sha256", url);
    const lent = this.#wallets.get(key) ?? this.#open(url);
    lent.usedAt = this.#deps.clock.now();
    this.#wallets.set(key, lent);
    return lent.wallet;
  }

  #open(url: string): Lent {
    const { ledger, watchInvoices, dialStranger, clock, log } = this.#deps;
    const wallet = new NwcWallet(parseNwc(url, "The nwc header"), { dial: dialStranger, clock, log: silentLogger });
    const closed = new AbortController();
    const cashier = new PaymentMonitor(
      { wallet, clock, log },
      (finding) => void inBackground(ledger.record(wallet.id, finding), log),
    );
    watchInvoices(wallet.id, (inquiry) => cashier.watch(inquiry), closed.signal);
    const close = (): void => {
      closed.abort();
      cashier.close();
      wallet.close();
    };
    return { wallet, usedAt: 0, close };
  }
}
