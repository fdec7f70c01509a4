import type { Cancel, Clock } from "../base/clock.js";
import { TIMING } from "../base/limits.js";
import type { Logger } from "../base/logger.js";
import type { Closure, Report as WireReport } from "../rpc/stream.js";
import { inBackground } from "../store/background.js";
import type { JobRecord } from "../store/job-record.js";
import type { Board } from "./board.js";
import type { Report } from "./steps.js";
import { mustRunAlone } from "./transitions.js";

export interface HoldingsParts {
  board: Board;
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
export class Holdings {
  readonly #worker: string;
  readonly #parts: HoldingsParts;
  readonly #close: (closure: Closure) => void;
  readonly #byToken = new Map<string, Holding>();
  #alone?: string;

  constructor(worker: string, parts: HoldingsParts, close: (closure: Closure) => void) {
    this.#worker = worker;
    this.#parts = parts;
    this.#close = close;
  }

  get size(): number {
    return this.#byToken.size;
  }

  /** It holds a job that must run alone. */
  get alone(): boolean {
    return this.#alone !== undefined && this.#byToken.has(this.#alone);
  }

  offered(id: string, token: string, record: JobRecord): void {
    this.#byToken.set(token, { id, claimed: false });
    if (mustRunAlone(record)) this.#alone = token;
  }

  /** `runner` is the id of the runner that the report names. Resolves once the report is stored. */
  async report({ type, jobId, token, text, delay }: WireReport, runner: string): Promise<void> {
    const holder = { worker: this.#worker, token };
    switch (type) {
      case "claim":
        return this.#claim(jobId, token);
      case "progress":
      case "partial": {
        const claim = this.#byToken.get(token)?.cancelClaim && this.#storeClaim(jobId, token);
        const status = type === "partial" ? type : "processing";
        await Promise.all([claim, this.#parts.board.apply(jobId, { ...holder, type: "feedback", status, text })]);
        return;
      }
      case "complete":
        return this.#end(jobId, { ...holder, type, result: text });
      case "fail":
        return this.#end(jobId, { ...holder, type, message: text });
      case "retry":
        return this.#end(jobId, { ...holder, type, delay });
      case "decline":
        return this.#end(jobId, { ...holder, type, runner });
      default:
        return this.#end(jobId, { ...holder, type: "release" });
    }
  }

  revoke(token: string, reason: Closure["reason"]): void {
    this.#drop(token);
    this.#close({ token, reason });
  }

  /** Stores the claims that were put off, since no outcome will now come by this connection. */
  flush(): void {
    for (const [token, { id, cancelClaim }] of this.#byToken) {
      if (cancelClaim) void inBackground(this.#storeClaim(id, token), this.#parts.log);
    }
  }

  async #claim(id: string, token: string): Promise<void> {
    const holding = this.#byToken.get(token);
    // Any later claim is a heartbeat. Checking it against the store catches a revocation that went unheard.
    if (!holding || holding.claimed) return this.#storeClaim(id, token);
    holding.claimed = true;
    holding.cancelClaim = this.#parts.clock.after(TIMING.quiet, () => {
      void inBackground(this.#storeClaim(id, token), this.#parts.log);
    });
  }

  async #storeClaim(id: string, token: string): Promise<void> {
    this.#byToken.get(token)?.cancelClaim?.();
    this.#byToken.set(token, { id, claimed: true });
    const record = await this.#parts.board.apply(id, { type: "claim", worker: this.#worker, token });
    if (record && mustRunAlone(record)) this.#alone = token;
    if (!record && this.#byToken.has(token)) this.revoke(token, "lost");
  }

  async #end(id: string, report: Report): Promise<void> {
    this.#drop(report.token);
    const record = await this.#parts.board.apply(id, report);
    this.#close({ token: report.token, reason: record ? "settled" : "lost" });
  }

  #drop(token: string): void {
    this.#byToken.get(token)?.cancelClaim?.();
    this.#byToken.delete(token);
  }
}
