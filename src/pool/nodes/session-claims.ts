import type { Cancel, Clock } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import type { Closure, PoolMessage, ReportMessage as WireReport } from "../../rpc/stream.js";
import { inBackground } from "../../store/in-background.js";
import type { JobRecord } from "../../store/tables/job-record.js";
import { readInvoice } from "../../wallet/invoice.js";
import type { ReportCommand, SellerInvoice } from "../jobs/commands.js";
import type { JobWriter } from "../jobs/job-writer.js";
import { mustRunAlone } from "../jobs/transitions.js";
import type { PaymentLedger } from "../payments/payment-ledger.js";
import type { NodeHello } from "./hello.js";

const QUICK_STREAK = 4;

export interface SessionClaimsDeps {
  writer: JobWriter;
  ledger: PaymentLedger;
  clock: Clock;
  log: Logger;
}

interface Holding {
  id: string;
  /** While the claim has been heard but not stored. */
  cancelClaim?: Cancel;
  claimed: boolean;
}

/** The jobs that one connection holds: turns its reports into steps, and tells it when each hold is over. */
export class SessionClaims {
  readonly #worker: string;
  readonly #wallet?: string;
  readonly #deps: SessionClaimsDeps;
  readonly #message: () => PoolMessage;
  readonly #byToken = new Map<string, Holding>();
  /** For each runner, how many jobs have ended before their claims were stored, since any claim last was. */
  readonly #streaks = new Map<string, number>();
  #alone?: string;

  /** `message` gives the one that the connection is to send next. */
  constructor({ worker, wallet }: NodeHello, deps: SessionClaimsDeps, message: () => PoolMessage) {
    this.#worker = worker;
    this.#wallet = wallet;
    this.#deps = deps;
    this.#message = message;
  }

  get size(): number {
    return this.#byToken.size;
  }

  /** It holds a job that must run alone. */
  get alone(): boolean {
    return this.#alone !== undefined && this.#byToken.has(this.#alone);
  }

  isQuick(runner: string): boolean {
    return (this.#streaks.get(runner) ?? 0) >= QUICK_STREAK;
  }

  offered(id: string, token: string, record: JobRecord): void {
    this.#byToken.set(token, { id, claimed: false });
    if (mustRunAlone(record)) this.#alone = token;
  }

  /** `runner` is the id of the runner that the report names. Resolves once the report is stored. */
  async report({ type, jobId, token, text, delay, invoice, amount }: WireReport, runner: string): Promise<void> {
    const holder = { worker: this.#worker, token };
    switch (type) {
      case "claim":
        return this.#claim(jobId, token);
      case "progress":
      case "partial": {
        const claim = this.#byToken.get(token)?.cancelClaim && this.#storeClaim(jobId, token);

        await Promise.all([claim, this.#deps.writer.apply(jobId, { type, text, ...holder })]);
        return;
      }
      case "bill": {
        const claim = this.#storeClaim(jobId, token);
        const billing =
          invoice && this.#deps.writer.apply(jobId, { type, invoice: this.#billOf(invoice), amount, ...holder });
        await Promise.all([claim, billing]);
        return;
      }
      case "quote":
        return this.#end(jobId, { type, invoice: this.#billOf(invoice), ...holder });
      case "waive": {
        this.#drop(token);
        const applied = await this.#deps.ledger.waive(jobId, holder, this.#wallet ?? "", amount);
        return this.#close({ token, reason: applied ? "settled" : "lost" });
      }
      case "complete":
        if (this.#byToken.get(token)?.cancelClaim) this.#streaks.set(runner, (this.#streaks.get(runner) ?? 0) + 1);
        return this.#end(jobId, { type, text, invoice: invoice ? this.#billOf(invoice) : undefined, ...holder });
      case "fail":
        return this.#end(jobId, { type, text, ...holder });
      case "retry":
      case "defer":
        return this.#end(jobId, { type, delay, ...holder });
      case "decline":
        return this.#end(jobId, { type, runner, ...holder });
      default:
        return this.#end(jobId, { type: "release", ...holder });
    }
  }

  revoke(token: string, reason: Closure["reason"]): void {
    this.#drop(token);
    this.#close({ token, reason });
  }

  credit(token: string, paid: number): void {
    this.#message().credits.push({ token, paid });
  }

  /** Stores the claims that were put off, since no outcome will now come by this connection. */
  flush(): void {
    for (const [token, { id, cancelClaim }] of this.#byToken) {
      if (cancelClaim) void inBackground(this.#storeClaim(id, token), this.#deps.log);
    }
  }

  async #claim(id: string, token: string): Promise<void> {
    const holding = this.#byToken.get(token);
    // Any later claim is a heartbeat. Checking it against the store catches a revocation that went unheard.
    if (!holding || holding.claimed) return this.#storeClaim(id, token);
    holding.claimed = true;
    holding.cancelClaim = this.#deps.clock.after(TIMING.quiet, () => {
      void inBackground(this.#storeClaim(id, token), this.#deps.log);
    });
  }

  async #storeClaim(id: string, token: string): Promise<void> {
    this.#byToken.get(token)?.cancelClaim?.();
    this.#byToken.set(token, { id, claimed: true });
    this.#streaks.clear();
    const record = await this.#deps.writer.apply(id, { type: "claim", worker: this.#worker, token });
    if (record && mustRunAlone(record)) this.#alone = token;
    if (record?.account) this.credit(token, record.account.paid);
    if (!record && this.#byToken.has(token)) this.revoke(token, "lost");
  }

  async #end(id: string, report: ReportCommand): Promise<void> {
    this.#drop(report.token);
    const record = await this.#deps.writer.apply(id, report);
    this.#close({ token: report.token, reason: record ? "settled" : "lost" });
  }

  #billOf(bolt11: string): SellerInvoice {
    if (!this.#wallet) throw new SetupError("A node that sends invoices must name its wallet in its hello.");
    return { wallet: this.#wallet, ...readInvoice(bolt11) };
  }

  #close(closure: Closure): void {
    this.#message().closures.push(closure);
  }

  #drop(token: string): void {
    this.#byToken.get(token)?.cancelClaim?.();
    this.#byToken.delete(token);
  }
}
