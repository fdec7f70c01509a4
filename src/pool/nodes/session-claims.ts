import { type Cancel, type Clock, SECOND } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import type { Closure, PoolMessage, ReportMessage } from "../../rpc/stream.js";
import { inBackground } from "../../store/in-background.js";
import type { JobRecord } from "../../store/tables/job-record.js";
import { readInvoice } from "../../wallet/invoice.js";
import type { ReportCommand, SellerInvoice } from "../jobs/commands.js";
import type { JobWriter } from "../jobs/job-writer.js";
import { mustRunAlone } from "../jobs/transitions.js";
import type { PaymentLedger } from "../payments/payment-ledger.js";
import type { NodeHello } from "./hello.js";

/** A runner counts as quick after this many jobs in a row have completed before their claims were stored. */
const QUICK_STREAK = 4;
const MAX_CAUSE_LENGTH = 1000;

/** A job's deadline is postponed at most this often, and not before its offer is so old. */
const POSTPONE_INTERVAL = 2 * SECOND;

export interface SessionClaimsDeps {
  writer: JobWriter;
  ledger: PaymentLedger;
  clock: Clock;
  log: Logger;
}

interface TrackedJob {
  id: string;
  /** Set while storing the claim is deferred. It cancels the timer that would store it. */
  deferred?: Cancel;
  claimed: boolean;
  /** By the monotonic clock. It is kept only until the claim is stored. */
  offeredAt?: number;
}

/**
 * The jobs that one session has been offered or has claimed. It turns the node's reports into commands, and tells the
 * node when a claim has ended.
 *
 * A claim is stored only after a short delay. A job that completes within it saves a write and a `processing` event.
 */
export class SessionClaims {
  readonly #worker: string;
  readonly #wallet?: string;
  readonly #deps: SessionClaimsDeps;
  readonly #message: () => PoolMessage;
  readonly #byToken = new Map<string, TrackedJob>();
  /**
   * By runner id, how many jobs have completed with their claims still deferred. Storing any claim resets all counts.
   */
  readonly #streaks = new Map<string, number>();
  /** The token of the latest job that must run alone. */
  #exclusiveToken?: string;
  #postponedAt = Number.NEGATIVE_INFINITY;

  /** `message` returns the session's next outgoing message. */
  constructor({ worker, wallet }: NodeHello, deps: SessionClaimsDeps, message: () => PoolMessage) {
    this.#worker = worker;
    this.#wallet = wallet;
    this.#deps = deps;
    this.#message = message;
  }

  get size(): number {
    return this.#byToken.size;
  }

  /** Whether one of the jobs must run alone. */
  get hasExclusiveJob(): boolean {
    return this.#exclusiveToken !== undefined && this.#byToken.has(this.#exclusiveToken);
  }

  isQuick(runner: string): boolean {
    return (this.#streaks.get(runner) ?? 0) >= QUICK_STREAK;
  }

  trackOffer(id: string, token: string, record: JobRecord): void {
    this.#byToken.set(token, { id, claimed: false, offeredAt: this.#deps.clock.monotonic() });
    if (mustRunAlone(record)) this.#exclusiveToken = token;
  }

  /** Applies a report, and resolves once it is stored. `runner` is the id of the runner that the report names. */
  async report(
    { type, jobId, token, text, cause, delay, invoice, amount, file }: ReportMessage,
    runner: string,
  ): Promise<void> {
    const claimant = { worker: this.#worker, token };
    switch (type) {
      case "claim":
        return this.#claim(jobId, token);
      case "progress":
      case "partial": {
        const claim = this.#byToken.get(token)?.deferred && this.#storeClaim(jobId, token);
        await Promise.all([claim, this.#deps.writer.apply(jobId, { type, text, ...claimant })]);
        return;
      }
      case "bill": {
        const claim = this.#storeClaim(jobId, token);
        const billing =
          invoice &&
          this.#deps.writer.apply(jobId, { type, invoice: this.#parseInvoice(invoice), amount, ...claimant });
        await Promise.all([claim, billing]);
        return;
      }
      case "quote":
        return this.#end(jobId, { type, invoice: this.#parseInvoice(invoice), ...claimant });
      case "waive": {
        this.#drop(token);
        const applied = await this.#deps.ledger.waive(jobId, claimant, this.#wallet ?? "", amount);
        return this.#close({ token, reason: applied ? "settled" : "lost" });
      }
      case "complete":
        if (this.#byToken.get(token)?.deferred) this.#streaks.set(runner, (this.#streaks.get(runner) ?? 0) + 1);
        return this.#end(jobId, {
          type,
          text,
          file,
          invoice: invoice ? this.#parseInvoice(invoice) : undefined,
          unbilled: amount > 0 && !invoice && this.#wallet ? { wallet: this.#wallet, msats: amount } : undefined,
          ...claimant,
        });
      case "fail":
        return this.#end(jobId, { type, text, cause: cause?.slice(0, MAX_CAUSE_LENGTH), ...claimant });
      case "retry":
      case "defer":
        return this.#end(jobId, { type, delay, ...claimant });
      case "decline":
        return this.#end(jobId, { type, runner, delay, ...claimant });
      default:
        return this.#end(jobId, { type: "release", ...claimant });
    }
  }

  /**
   * Call it for each message from the node. A node that sends messages also enforces its jobs' time limits. So if one of
   * them has no report yet, its offer or its report is still crossing a slow link, and the pool's deadline must wait.
   */
  async postponeDeadlines(): Promise<void> {
    const now = this.#deps.clock.monotonic();
    if (now - this.#postponedAt < POSTPONE_INTERVAL) return;
    this.#postponedAt = now;
    const lasting = [...this.#byToken].filter(([, { offeredAt = 0 }]) => now - offeredAt >= POSTPONE_INTERVAL);
    await Promise.all(
      lasting.map(([token, { id }]) => this.#deps.writer.apply(id, { type: "postpone", worker: this.#worker, token })),
    );
  }

  /** Tells the node that it no longer has the job. */
  revoke(token: string, reason: Closure["reason"]): void {
    this.#drop(token);
    this.#close({ token, reason });
  }

  /** Tells the node how much the job's customer has paid in total. */
  credit(token: string, paid: number): void {
    this.#message().credits.push({ token, paid });
  }

  /** Stores the deferred claims now. Call it when the stream closes, since no outcome can arrive on it any more. */
  flush(): void {
    for (const [token, { id, deferred }] of this.#byToken) {
      if (deferred) void inBackground(this.#storeClaim(id, token), this.#deps.log);
    }
  }

  async #claim(id: string, token: string): Promise<void> {
    const tracked = this.#byToken.get(token);
    // A repeated claim is a heartbeat. Checking it against the store catches a revocation whose notification was lost.
    if (!tracked || tracked.claimed) return this.#storeClaim(id, token);
    tracked.claimed = true;
    tracked.deferred = this.#deps.clock.after(TIMING.quiet, () => {
      void inBackground(this.#storeClaim(id, token), this.#deps.log);
    });
  }

  async #storeClaim(id: string, token: string): Promise<void> {
    this.#byToken.get(token)?.deferred?.();
    this.#byToken.set(token, { id, claimed: true });
    this.#streaks.clear();
    const record = await this.#deps.writer.apply(id, { type: "claim", worker: this.#worker, token });
    if (record && mustRunAlone(record)) this.#exclusiveToken = token;
    if (record?.account) this.credit(token, record.account.paid);
    if (!record && this.#byToken.has(token)) this.revoke(token, "lost");
  }

  async #end(id: string, report: ReportCommand): Promise<void> {
    this.#drop(report.token);
    const record = await this.#deps.writer.apply(id, report);
    this.#close({ token: report.token, reason: record ? "settled" : "lost" });
  }

  #parseInvoice(bolt11: string): SellerInvoice {
    if (!this.#wallet) throw new SetupError("A node that sends invoices must name its wallet in its hello.");
    return { wallet: this.#wallet, ...readInvoice(bolt11) };
  }

  #close(closure: Closure): void {
    this.#message().closures.push(closure);
  }

  #drop(token: string): void {
    this.#byToken.get(token)?.deferred?.();
    this.#byToken.delete(token);
  }
}
