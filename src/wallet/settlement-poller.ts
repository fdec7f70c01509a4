import { type Cancel, type Clock, MINUTE, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import type { Logger } from "../base/logger.js";
import { HistoryScan } from "./history-scan.js";
import type { Nip47Wallet } from "./nip47-wallet.js";
import { EXPIRY_GRACE } from "./payment-proof.js";
import type { Invoice, SettledPayment } from "./wallet.js";

/** At most four lookups a second, however many invoices are open. The wallet's pacer may allow fewer. */
const LOOKUP_INTERVAL = 250;
const MAX_CONCURRENT_LOOKUPS = 4;
/** An invoice is looked up again after a quarter of its age, within these bounds. */
const SHORTEST_WAIT = SECOND;
const LONGEST_WAIT = MINUTE;
const PAUSE_AFTER_FAILURE = 5 * SECOND;
/** An invoice that is older than this when it is added joins the backlog, as thousands do after a restore. */
const BACKLOG_AGE = 10 * SECOND;
/** A smaller backlog is not worth reading the wallet's history for. */
const MIN_SCAN_SIZE = 20;

export type OpenInvoice = Pick<Invoice, "hash" | "createdAt" | "expiresAt">;

export interface SettlementPollerOptions {
  wallet: Nip47Wallet;
  clock: Clock;
  log: Logger;
  /** Called when an invoice is paid. If this or `closed` throws or rejects, it is called again later. */
  settled(settlement: SettledPayment): unknown;
  /** Called when the wallet has shown that an invoice can no longer be paid. */
  closed(hash: string): unknown;
}

interface Entry extends OpenInvoice {
  /** When to look it up next, on the monotonic clock. */
  due: number;
  /** The monotonic time by which it has been watched for its whole lifetime, and has expired whatever the date is. */
  closesAt: number;
  /** It was old when it was added, and has not been looked up since. */
  backlog: boolean;
  /** Whether a `HistoryScan` has been started for it. */
  scanned: boolean;
  lookingUp: boolean;
  reporting: boolean;
}

/** Watches open invoices until each is paid or expires. It polls, since the wallet's notifications can be missed. */
export class SettlementPoller {
  readonly #options: SettlementPollerOptions;
  readonly #entries = new Map<string, Entry>();
  readonly #stopped = new AbortController();
  readonly #unsubscribe: Cancel;
  #timer: { at: number; cancel: Cancel } | undefined;
  #scan: HistoryScan | undefined;
  #notBefore = 0;
  #lookupsInFlight = 0;
  #turn = 0;
  #failing = false;

  constructor(options: SettlementPollerOptions) {
    this.#options = options;
    this.#unsubscribe = options.wallet.onSettled((settlement) => this.#settle(settlement));
  }

  get size(): number {
    return this.#entries.size;
  }

  /** Does nothing for an invoice that is watched already. */
  add({ hash, createdAt, expiresAt }: OpenInvoice): void {
    if (this.#entries.has(hash) || this.#stopped.signal.aborted) return;
    const { clock } = this.#options;
    const age = Math.max(0, clock.now() - createdAt);
    const due = clock.monotonic() - age + SHORTEST_WAIT;
    const closesAt = clock.monotonic() + (expiresAt - createdAt) + EXPIRY_GRACE;
    const flags = { backlog: age > BACKLOG_AGE, scanned: false, lookingUp: false, reporting: false };
    this.#entries.set(hash, { hash, createdAt, expiresAt, due, closesAt, ...flags });
    this.#schedule(due);
  }

  remove(hash: string): void {
    this.#entries.delete(hash);
  }

  /** Stops watching. It does not close the wallet. */
  stop(): void {
    this.#stopped.abort();
    this.#entries.clear();
    this.#timer?.cancel();
    this.#unsubscribe();
  }

  #schedule(time: number): void {
    const { clock, wallet } = this.#options;
    const at = Math.max(time, this.#notBefore, clock.monotonic() + wallet.pacer.delay);
    if (this.#stopped.signal.aborted || at >= (this.#timer?.at ?? Number.POSITIVE_INFINITY)) return;
    this.#timer?.cancel();
    this.#timer = { at, cancel: clock.after(at - clock.monotonic(), () => this.#tick()) };
  }

  #tick(): void {
    this.#timer = undefined;
    const now = this.#options.clock.monotonic();
    const live: Entry[] = [];
    const backlog: Entry[] = [];
    let nextDue = Number.POSITIVE_INFINITY;
    for (const entry of this.#entries.values()) {
      if (entry.lookingUp) continue;
      nextDue = Math.min(nextDue, entry.due);
      if (entry.due <= now) (entry.backlog ? backlog : live).push(entry);
    }
    if (this.#lookupsInFlight >= MAX_CONCURRENT_LOOKUPS) return;
    if (nextDue <= now && now >= this.#notBefore && this.#options.wallet.pacer.delay === 0) {
      this.#notBefore = now + LOOKUP_INTERVAL;
      this.#takeTurn(live, backlog, now);
    }
    this.#schedule(nextDue);
  }

  /**
   * The backlog gets at most half of the turns, so that it cannot hold up a new customer. Each half alternates between
   * the newest invoice, for which a customer is most likely waiting, and the most overdue one, so that a stream of new
   * invoices cannot starve the rest. A scan takes the backlog's turns, except for one in four of all.
   */
  #takeTurn(live: Entry[], backlog: Entry[], now: number): void {
    const turn = this.#turn++ % 4;
    const entries = backlog.length === 0 || (turn < 2 && live.length > 0) ? live : backlog;
    const scan = entries === backlog && turn !== 2 ? this.#scanFor(backlog) : undefined;
    if (scan?.ready) void this.#readPage(scan);
    else void this.#lookUp(entries.reduce(turn % 2 === 0 ? newer : moreOverdue), now);
  }

  /** Returns the scan that is under way, or starts one if enough of the backlog has had none. */
  #scanFor(backlog: Entry[]): HistoryScan | undefined {
    if (this.#scan && !this.#scan.ended) return this.#scan;
    const entries = backlog.filter(({ scanned }) => !scanned);
    if (entries.length < MIN_SCAN_SIZE) return undefined;
    for (const entry of entries) entry.scanned = true;
    this.#scan = new HistoryScan(this.#options.wallet, this.#options.clock, entries);
    return this.#scan;
  }

  async #readPage(scan: HistoryScan): Promise<void> {
    this.#options.wallet.pacer.spend();
    for (const payment of await scan.next(this.#stopped.signal)) this.#settle(payment);
  }

  #settle(payment: SettledPayment): void {
    const entry = this.#entries.get(payment.hash);
    if (entry) void this.#report(entry, () => this.#options.settled(payment));
  }

  async #lookUp(entry: Entry, startedAt: number): Promise<void> {
    const { wallet, clock, log } = this.#options;
    const { closesAt } = entry;
    wallet.pacer.spend();
    entry.lookingUp = true;
    this.#lookupsInFlight++;
    try {
      const found = await wallet.lookup(entry.hash, this.#stopped.signal);
      this.#failing = false;
      // No clock of ours closes an invoice that the wallet calls open: if ours is fast, the customer can still pay. One
      // that the wallet has no record of is watched for a whole lifetime first.
      const expired =
        (found.state === "failed" && found.direction === "incoming") ||
        (found.state !== "open" && startedAt >= closesAt);
      // A backlog's payments come all at once, and would use up a rate limit that new invoices need.
      if (found.state === "settled" && !entry.backlog) wallet.pacer.uncount();
      if (found.state === "settled") void this.#report(entry, () => this.#options.settled(found));
      else if (expired) void this.#report(entry, () => this.#options.closed(entry.hash));
    } catch (error) {
      if (this.#stopped.signal.aborted) return;
      if (!this.#failing) log.warn(`${messageOf(error)} Invoices stay open until the wallet answers.`);
      this.#failing = true;
      this.#notBefore = clock.monotonic() + PAUSE_AFTER_FAILURE;
    }
    this.#lookupsInFlight--;
    const now = clock.monotonic();
    const wait = Math.min(LONGEST_WAIT, Math.max(SHORTEST_WAIT, (clock.now() - entry.createdAt) / 4));
    entry.due = startedAt < closesAt ? Math.min(now + wait, closesAt) : now + wait;
    entry.lookingUp = entry.backlog = false;
    this.#schedule(now);
  }

  async #report(entry: Entry, callback: () => unknown): Promise<void> {
    if (entry.reporting || this.#entries.get(entry.hash) !== entry) return;
    entry.reporting = true;
    try {
      await callback();
      this.#entries.delete(entry.hash);
    } catch (error) {
      entry.reporting = false;
      this.#options.log.warn(
        { hash: entry.hash },
        `Could not record an invoice's outcome, and will retry: ${messageOf(error)}`,
      );
    }
  }
}

function newer(a: Entry, b: Entry): Entry {
  return b.createdAt >= a.createdAt ? b : a;
}

function moreOverdue(a: Entry, b: Entry): Entry {
  return b.due < a.due ? b : a;
}
