import { hash as digest, randomUUID } from "node:crypto";
import { type Cancel, type Clock, DAY, repeat, toSeconds } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { RecentSet } from "../../base/recent-set.js";
import { ZAP_RECEIPT } from "../../nip90/kinds.js";
import type { NostrEvent } from "../../nostr/event.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { StoredPayment } from "../../store/tables/payment-table.js";
import type { WatchRequest } from "../../wallet/payment-monitor.js";
import { readZap } from "../../wallet/zap.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";

const LEASE = 3 * TIMING.heartbeat;

/** Starts an `InvoiceWatcher`, which calls `askWallet` with what the wallet must check until the signal aborts. */
export type WatchInvoices = (
  wallet: string,
  askWallet: (request: Partial<WatchRequest>) => void,
  until: AbortSignal,
) => void;

export interface InvoiceWatcherDeps {
  store: Store;
  relays: RelaySet;
  registry: RunnerRegistry;
  pubkey: string;
  clock: Clock;
  log: Logger;
}

/**
 * Tells a wallet's `PaymentMonitor` which invoices and zaps to check. The monitor runs where the wallet's secret is,
 * which is usually on a node. Several nodes may share a wallet, so a lease in the store picks one watcher at a time.
 */
export class InvoiceWatcher {
  readonly #name = randomUUID();
  readonly #wallet: string;
  readonly #deps: InvoiceWatcherDeps;
  readonly #askWallet: (request: Partial<WatchRequest>) => void;
  readonly #signal: AbortSignal;
  /** The hashes of the open invoices that the monitor has been sent. */
  readonly #sent = new Set<string>();
  /** The zap receipts already handled. */
  readonly #receipts = new RecentSet(10_000);
  /** Ends the subscription to zap receipts. It is set while this watcher has the lease. */
  #unfollow?: Cancel;
  #recipients: string[] = [];
  /** The events that were zapped and carry no invoice of the ledger. A restored pool may find their invoices later. */
  readonly #unknownEvents = new RecentSet(10_000);
  /** The time from which receipts are read. */
  #receiptsFrom = 0;
  /** The time of the oldest invoice whose receipts must be read again, which the next renewal does. */
  #oldestMissed = Number.POSITIVE_INFINITY;

  constructor(
    wallet: string,
    deps: InvoiceWatcherDeps,
    askWallet: (request: Partial<WatchRequest>) => void,
    signal: AbortSignal,
  ) {
    this.#wallet = wallet;
    this.#deps = deps;
    this.#askWallet = askWallet;
    this.#signal = signal;
  }

  start(): void {
    const { store, clock, log } = this.#deps;
    const [wallet, signal] = [this.#wallet, this.#signal];
    const renew = (): Promise<unknown> => inBackground(this.#renew(), log);
    const unlisten = store.on("invoiced", (notification) => {
      if (notification.wallet === wallet && this.#unfollow) void inBackground(this.#add(notification.hash), log);
    });
    signal.addEventListener("abort", () => {
      unlisten();
      this.#unsubscribe();
      void inBackground(
        store.write((tx) => tx.walletLeases.release(wallet, this.#name)),
        log,
      );
    });
    void renew().then(() => repeat(clock, TIMING.heartbeat, signal, renew));
  }

  /** Takes or renews the lease, and brings the monitor's list of open invoices up to date. */
  async #renew(): Promise<void> {
    const open = await this.#deps.store.write(async (tx) => {
      const leased = await tx.walletLeases.lease(this.#wallet, this.#name, tx.now, tx.now + LEASE);
      return leased ? tx.payments.inState("open", this.#wallet) : undefined;
    });
    if (this.#signal.aborted) return;
    const recipients = [this.#deps.pubkey, ...this.#deps.registry.services.keys()];
    const missed = Number.isFinite(this.#oldestMissed);
    if (!open || missed || recipients.some((key) => !this.#recipients.includes(key))) this.#unsubscribe();
    this.#recipients = recipients;
    if (open) this.#unfollow ??= this.#followReceipts(open[0]?.time);
    const hashes = new Set(open?.map(({ hash }) => hash));
    const forgotten = [...this.#sent].filter((hash) => !hashes.has(hash));
    for (const hash of forgotten) this.#sent.delete(hash);
    if (forgotten.length > 0) this.#askWallet({ forgotten });
    this.#send(open ?? []);
  }

  /** Whether an invoice was recovered after its receipts were read, or is older than those. */
  #mayHaveMissedZap({ time, askedIn, result }: StoredPayment): boolean {
    return time < this.#receiptsFrom || [askedIn, result].some((event) => event && this.#unknownEvents.has(event));
  }

  async #add(hash: string): Promise<void> {
    const payment = await this.#deps.store.read((tables) => tables.payments.find(hash));
    // A recovery may reopen an invoice that the monitor has finished with.
    this.#sent.delete(hash);
    if (payment?.state === "open") this.#send([payment]);
    if (payment && this.#mayHaveMissedZap(payment)) this.#oldestMissed = Math.min(this.#oldestMissed, payment.time);
  }

  #send(open: StoredPayment[]): void {
    const fresh = open.filter(({ hash }) => !this.#sent.has(hash));
    for (const { hash } of fresh) this.#sent.add(hash);
    const unbilled = fresh.filter((one) => one.unbilled).map(({ hash, job, msats }) => ({ hash, job, msats }));
    const invoices = fresh
      .filter((one) => !one.unbilled)
      .map(({ hash, time, invoice }) => ({
        hash,
        // Both dates are by the wallet's clock, so that their difference is the invoice's lifetime.
        createdAt: invoice?.createdAt ?? time,
        expiresAt: invoice?.expiresAt ?? time,
      }));
    if (fresh.length > 0) this.#askWallet({ invoices, unbilled });
  }

  /**
   * Subscribes to zap receipts. Anyone can make one, so they are not stored: a new watcher reads them from the relays
   * again.
   */
  #followReceipts(oldestOpen = Number.POSITIVE_INFINITY): Cancel {
    const { relays, clock } = this.#deps;
    this.#receiptsFrom = Math.min(oldestOpen, this.#oldestMissed, clock.now()) - DAY;
    this.#oldestMissed = Number.POSITIVE_INFINITY;
    const since = toSeconds(this.#receiptsFrom);
    return relays.follow(
      { kinds: [ZAP_RECEIPT], "#p": this.#recipients },
      { since: () => since, event: (event) => this.#onReceipt(event) },
    );
  }

  async #onReceipt(receipt: NostrEvent): Promise<void> {
    const zap = readZap(receipt);
    // The key has the receipt's id, so that a receipt sent before its payment does not hide a later one for the same
    // zap. It has the contents too, because the id is not verified.
    const name = zap && digest("sha256", `${receipt.id} ${zap.hash} ${zap.msats} ${zap.text}`);
    if (!zap || !name || this.#receipts.has(name)) return;
    const wanted = await this.#deps.store.read(async (tables) => {
      const { payments } = tables;
      const invoice = await payments.findByEvent(zap.eventId);
      if (!invoice) this.#unknownEvents.add(zap.eventId);
      return invoice?.wallet === this.#wallet && !(await payments.find(zap.hash));
    });
    this.#receipts.add(name);
    if (wanted) this.#askWallet({ zaps: [zap] });
  }

  #unsubscribe(): void {
    this.#unfollow?.();
    this.#unfollow = undefined;
    this.#receipts.clear();
    this.#unknownEvents.clear();
  }
}
