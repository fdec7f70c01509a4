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
/** An unused wallet is kept longer than an invoice lives, so that its last invoice is watched to the end. */
const IDLE_TIMEOUT = 2 * TIMING.requestTtl;

export interface PollingNodeWalletsDeps {
  watchInvoices: WatchInvoices;
  ledger: PaymentLedger;
  dialStranger: Dial;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

interface OpenWallet {
  wallet: Wallet;
  usedAt: number;
  close(): void;
}

/**
 * Connections to the wallets whose secrets polling nodes send with their calls. The secrets stay in memory, and are
 * never logged.
 */
export class PollingNodeWallets {
  readonly #deps: PollingNodeWalletsDeps;
  readonly #wallets = new LRUCache<string, OpenWallet>({ max: MAX_WALLETS, dispose: (entry) => entry.close() });

  constructor(deps: PollingNodeWalletsDeps) {
    const { clock, signal } = deps;
    this.#deps = deps;
    signal.addEventListener("abort", () => this.#wallets.clear());
    void repeat(clock, TIMING.reannounce, signal, () => {
      for (const [key, { usedAt }] of [...this.#wallets])
        if (usedAt < clock.monotonic() - IDLE_TIMEOUT) this.#wallets.delete(key);
    });
  }

  /**
   * Returns the wallet at an NWC URL, and starts watching its open invoices. Throws a SetupError if the URL is invalid.
   */
  of(url: string): Wallet {
    const key = hash("sha256", url);
    const entry = this.#wallets.get(key) ?? this.#open(url);
    entry.usedAt = this.#deps.clock.monotonic();
    this.#wallets.set(key, entry);
    return entry.wallet;
  }

  #open(url: string): OpenWallet {
    const { ledger, watchInvoices, dialStranger, clock, log } = this.#deps;
    const wallet = new NwcWallet(parseNwc(url, "The nwc header"), { dial: dialStranger, clock, log: silentLogger });
    const closed = new AbortController();
    const monitor = new PaymentMonitor(
      { wallet, clock, log },
      (update) => void inBackground(ledger.record(wallet.id, update), log),
    );
    watchInvoices(wallet.id, (request) => monitor.watch(request), closed.signal);
    const close = (): void => {
      closed.abort();
      monitor.close();
      wallet.close();
    };
    return { wallet, usedAt: 0, close };
  }
}
