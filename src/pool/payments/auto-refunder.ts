import { randomUUID } from "node:crypto";
import { backoff } from "../../base/backoff.js";
import { type Cancel, type Clock, HOUR, MINUTE, repeat, SECOND, toSeconds } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { type Limits, TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { waitAtMost } from "../../base/timeout.js";
import { parseRefundClaim, REFUND_CLAIMS } from "../../nip90/refund.js";
import type { NostrEvent } from "../../nostr/event.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { LnurlFetch } from "../../wallet/lightning-address.js";
import type { RefundOrder, RefundOutcome } from "../../wallet/send-refund.js";
import { type Debt, JobRefund, REFUND_CONCURRENCY, type RefundResult } from "./job-refund.js";
import { RefundFees } from "./refund-fees.js";
import { RESEND_AFTER } from "./refund-ledger.js";
import type { Refunds } from "./refunds.js";

const SCAN_INTERVAL = 2 * SECOND;
const LEASE = 3 * TIMING.heartbeat;
/** How long a customer has to claim its refund before it goes to the address in its profile. */
const CLAIM_GRACE = MINUTE;

/** Starts an `AutoRefunder`, which calls `order` with what the wallet is to pay until the signal aborts. */
export type StartRefunder = (wallet: string, order: (order: RefundOrder) => void, until: AbortSignal) => AutoRefunder;

export interface AutoRefunderDeps {
  store: Store;
  refunds: Refunds;
  relays: RelaySet;
  fetch: LnurlFetch;
  limits: Limits;
  verify(event: NostrEvent): boolean;
  clock: Clock;
  log: Logger;
}

/** A job with debts. Times are on the monotonic clock. */
interface OwedJob {
  debts: Debt[];
  seenAt: number;
  dueAt: number;
  tries: number;
  /** Whether its last try found nowhere to send the money. */
  unclaimed: boolean;
}

/**
 * Pays back the debts that need no operator, through one node's wallet. It tries each job again with a back-off, and at
 * once when its claim arrives. Several nodes may share a wallet, so a lease in the store picks one refunder at a time.
 */
export class AutoRefunder {
  readonly #name = randomUUID();
  readonly #wallet: string;
  readonly #deps: AutoRefunderDeps;
  readonly #order: (order: RefundOrder) => void;
  readonly #signal: AbortSignal;
  readonly #fees: RefundFees;
  readonly #jobs = new Map<string, OwedJob>();
  readonly #busy = new Set<string>();
  /** The callbacks that wait for the node's report on an order, by the order's hash. */
  readonly #awaited = new Map<string, (outcome: RefundOutcome) => void>();
  #renewAt = Number.NEGATIVE_INFINITY;
  /** Ends the subscription to claims. It is set while this refunder has the lease. */
  #unfollow?: Cancel;

  constructor(wallet: string, deps: AutoRefunderDeps, order: (order: RefundOrder) => void, signal: AbortSignal) {
    this.#wallet = wallet;
    this.#deps = deps;
    this.#fees = new RefundFees(wallet, deps.store, deps.limits);
    this.#order = order;
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#goIdle());
    void repeat(deps.clock, SCAN_INTERVAL, signal, () => inBackground(this.#scan(), deps.log));
  }

  /** Takes the node's report on an order. */
  report(hash: string, outcome: RefundOutcome): void {
    this.#awaited.get(hash)?.(outcome);
  }

  async #scan(): Promise<void> {
    const { store, relays, clock } = this.#deps;
    const since = clock.now() - TIMING.autoRefund;
    const debts = await store.read((tables) => tables.payments.automatic("owed", this.#wallet, since));
    if (debts.length === 0 || !(await this.#lease()) || this.#signal.aborted) return this.#goIdle();
    this.#unfollow ??= relays.follow(REFUND_CLAIMS, {
      since: () => toSeconds(clock.now() - HOUR),
      event: (event) => void this.#onClaim(event),
    });

    const byJob = new Map<string, Debt[]>();
    for (const debt of debts) byJob.set(debt.job, [...(byJob.get(debt.job) ?? []), debt]);
    for (const job of this.#jobs.keys()) if (!byJob.has(job)) this.#jobs.delete(job);
    const now = clock.monotonic();
    for (const [job, debts] of byJob) {
      if (hashesOf(this.#jobs.get(job)?.debts) === hashesOf(debts)) continue;
      this.#jobs.set(job, { debts, seenAt: now, dueAt: now, tries: 0, unclaimed: true });
    }
    this.#startDue();
  }

  /** Takes or renews the lease, and returns whether this refunder has it. */
  async #lease(): Promise<boolean> {
    const { store, clock } = this.#deps;
    if (clock.monotonic() < this.#renewAt) return this.#unfollow !== undefined;
    this.#renewAt = clock.monotonic() + TIMING.heartbeat;
    const key = `refunds ${this.#wallet}`;
    return store.write((tx) => tx.walletLeases.lease(key, this.#name, tx.now, tx.now + LEASE), "lazy");
  }

  #goIdle(): void {
    this.#unfollow?.();
    this.#unfollow = undefined;
    this.#jobs.clear();
  }

  #onClaim(event: NostrEvent): void {
    const claim = parseRefundClaim(event);
    if (!claim) return;
    const named = claim.job === claim.provider ? [...this.#jobs.values()] : [this.#jobs.get(claim.job) ?? []].flat();
    // A claim does not shorten the back-off after a failed payment, or a customer could use up the wallet's rate limit.
    const waiting = named.filter(({ unclaimed, debts }) => unclaimed && debts[0]?.customer === event.pubkey);
    if (waiting.length === 0 || !this.#deps.verify(event)) return;
    for (const owed of waiting) {
      owed.dueAt = this.#deps.clock.monotonic();
      owed.tries = 0;
    }
  }

  /** Starts the jobs that are due while there is room, the newest debts first. */
  #startDue(): void {
    const { clock, log } = this.#deps;
    for (const [job, owed] of [...this.#jobs].reverse()) {
      if (this.#busy.size >= REFUND_CONCURRENCY) return;
      if (this.#busy.has(job) || owed.dueAt > clock.monotonic()) continue;
      this.#busy.add(job);
      owed.dueAt = clock.monotonic() + backoff(++owed.tries, SCAN_INTERVAL, HOUR);
      void inBackground(this.#refund(job, owed), log).then(() => {
        this.#fees.release(job);
        this.#busy.delete(job);
        this.#startDue();
      });
    }
  }

  async #refund(job: string, owed: OwedJob): Promise<void> {
    const { refunds, fetch, clock, log } = this.#deps;
    const refund = new JobRefund(owed.debts, {
      refunds,
      wallet: this.#wallet,
      send: (order) => this.#send(order),
      check: (invoice) => {
        // Without this, an order would be recorded that nobody is there to carry out.
        if (this.#signal.aborted) throw new SetupError("The node has left.");
        return this.#fees.reserve(job, invoice, clock.now());
      },
      fetch,
      clock,
    });
    const results = await refund.run({ claimsOnly: clock.monotonic() < owed.seenAt + CLAIM_GRACE });
    const left = results.filter(({ state }) => state !== "refunded");
    const stuck = ({ state, address }: RefundResult): boolean => state === "owed" && address !== undefined;
    // The error is not logged, since it may name the customer's Lightning address.
    if (owed.unclaimed && left.some(stuck))
      log.warn(
        { job },
        "A refund is not paid yet, and will be tried again. `openagents refund` pays it now, or says why not.",
      );
    owed.unclaimed = left.every(({ state, address }) => state === "owed" && address === undefined);
    if (left.length === 0 && this.#jobs.get(job) === owed) this.#jobs.delete(job);
  }

  async #send(order: RefundOrder): Promise<RefundOutcome> {
    const report = new Promise<RefundOutcome>((resolve) => this.#awaited.set(order.hash, resolve));
    this.#order(order);
    const outcome = await waitAtMost(this.#deps.clock, RESEND_AFTER, report, this.#signal);
    this.#awaited.delete(order.hash);
    return outcome ?? { state: "unknown", reason: "The node has not reported on it." };
  }
}

function hashesOf(debts: Debt[] = []): string {
  return String(debts.map(({ hash }) => hash).sort());
}
