import { hash as digest, randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { type Cancel, type Clock, DAY, repeat, toSeconds } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import type { NostrEvent } from "../../nostr/event.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { StoredPayment } from "../../store/tables/payment-table.js";
import type { WatchRequest } from "../../wallet/payment-monitor.js";
import { readZap, ZAP_RECEIPT } from "../../wallet/zap.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";

const LEASE = 3 * TIMING.heartbeat;

/** Starts an `InvoiceWatcher` for a wallet. It calls `inquire` with what the wallet is to check, until the signal aborts. */
export type WatchInvoices = (
  wallet: string,
  inquire: (inquiry: Partial<WatchRequest>) => void,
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

/** Keeps one cashier told of what to ask its wallet, for as long as it is that wallet's watcher and its signal lasts. */
export class InvoiceWatcher {
  readonly #name = randomUUID();
  readonly #wallet: string;
  readonly #deps: InvoiceWatcherDeps;
  readonly #inquire: (inquiry: Partial<WatchRequest>) => void;
  readonly #signal: AbortSignal;
  /** The open invoices that the cashier knows of. */
  readonly #told = new Set<string>();
  readonly #receipts = new LRUCache<string, true>({ max: 10_000 });
  /** While this is the watcher: what ends its subscriptions to zap receipts. */
  #unfollow?: Cancel;
  #recipients: string[] = [];

  constructor(
    wallet: string,
    deps: InvoiceWatcherDeps,
    inquire: (inquiry: Partial<WatchRequest>) => void,
    signal: AbortSignal,
  ) {
    this.#wallet = wallet;
    this.#deps = deps;
    this.#inquire = inquire;
    this.#signal = signal;
  }

  start(): void {
    const { store, clock, log } = this.#deps;
    const [wallet, signal] = [this.#wallet, this.#signal];
    const review = (): Promise<unknown> => inBackground(this.#review(), log);
    const unlisten = store.on("invoiced", (notice) => {
      if (notice.wallet === wallet && this.#unfollow) void inBackground(this.#add(notice.hash), log);
    });
    signal.addEventListener("abort", () => {
      unlisten();
      this.#resign();
      void inBackground(
        store.write((tx) => tx.walletLeases.release(wallet, this.#name)),
        log,
      );
    });
    void review().then(() => repeat(clock, TIMING.heartbeat, signal, review));
  }

  async #review(): Promise<void> {
    const open = await this.#deps.store.write(async (tx) => {
      const leased = await tx.walletLeases.lease(this.#wallet, this.#name, tx.now, tx.now + LEASE);
      return leased ? tx.payments.inState("open", this.#wallet) : undefined;
    });
    if (this.#signal.aborted) return;
    const recipients = [this.#deps.pubkey, ...this.#deps.registry.services.keys()];
    if (!open || recipients.some((key) => !this.#recipients.includes(key))) this.#resign();
    this.#recipients = recipients;
    if (open) this.#unfollow ??= this.#followReceipts(open[0]?.time);
    const hashes = new Set(open?.map(({ hash }) => hash));
    const forgotten = [...this.#told].filter((hash) => !hashes.has(hash));
    for (const hash of forgotten) this.#told.delete(hash);
    if (forgotten.length > 0) this.#inquire({ forgotten });
    this.#tell(open ?? []);
  }

  async #add(hash: string): Promise<void> {
    const payment = await this.#deps.store.read((tables) => tables.payments.find(hash));
    if (payment?.state === "open") this.#tell([payment]);
  }

  #tell(open: StoredPayment[]): void {
    const fresh = open.filter(({ hash }) => !this.#told.has(hash));
    for (const { hash } of fresh) this.#told.add(hash);
    const invoices = fresh.map(({ hash, time, invoice }) => ({
      hash,
      createdAt: time,
      expiresAt: invoice?.expiresAt ?? time,
    }));
    if (invoices.length > 0) this.#inquire({ invoices });
  }

  /** Receipts are not stored, since anyone can make them. Each new watcher reads the relays' again. */
  #followReceipts(oldestOpen = Number.POSITIVE_INFINITY): Cancel {
    const { relays, clock } = this.#deps;
    const since = toSeconds(Math.min(oldestOpen, clock.now()) - DAY);
    return relays.follow(
      { kinds: [ZAP_RECEIPT], "#p": this.#recipients },
      { since: () => since, event: (event) => this.#check(event) },
    );
  }

  async #check(receipt: NostrEvent): Promise<void> {
    const zap = readZap(receipt);
    // A receipt that came before its payment must not hide the true one.
    const name = zap && digest("sha256", `${receipt.id} ${zap.hash} ${zap.msats} ${zap.text}`);
    if (!zap || !name || this.#receipts.has(name)) return;
    const wanted = await this.#deps.store.read(async (tables) => {
      const { payments } = tables;
      return (await payments.findByEvent(zap.eventId))?.wallet === this.#wallet && !(await payments.find(zap.hash));
    });
    this.#receipts.set(name, true);
    if (wanted) this.#inquire({ zaps: [zap] });
  }

  #resign(): void {
    this.#unfollow?.();
    this.#unfollow = undefined;
    this.#receipts.clear();
  }
}
