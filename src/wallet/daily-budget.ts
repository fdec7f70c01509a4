import { type Clock, DAY, MINUTE, sleep } from "../base/clock.js";
import type { Attempt, AttemptEnding, Attempts } from "./attempts.js";
import { feeReserve } from "./budget.js";
import type { FileAttempts } from "./file-attempts.js";
import { costOfPaid, PaymentError } from "./payer.js";

/** For how long an attempt with no outcome is taken to be under way, and so worth waiting for. */
const UNDER_WAY = MINUTE;
const POLL_INTERVAL = 100;

/** An attempt that counts against the daily budget. Other attempts in the same file have no `begunAt`. */
type DatedAttempt = Attempt & { begunAt?: number };

/**
 * A log of attempts that refuses those past a limit for each UTC day. The day's spending is read from the file, so the
 * limit holds across restarts, and for all the processes that share the file.
 */
export class DailyBudget implements Attempts {
  readonly #file: FileAttempts;
  readonly #limit: number;
  readonly #clock: Clock;

  /** `limit` is in millisats, fees included. */
  constructor(file: FileAttempts, limit: number, clock: Clock) {
    this.#file = file;
    this.#limit = limit;
    this.#clock = clock;
  }

  find(purpose: string): Promise<Attempt | undefined> {
    return this.#file.find(purpose);
  }

  /** The attempt is written first, so that the file's order decides between processes that want the same money. */
  async begin(attempt: Attempt): Promise<Attempt | undefined> {
    const dated = { ...attempt, begunAt: this.#clock.now() };
    const earlier = await this.#file.begin(dated);
    if (earlier) return earlier;
    const left = await this.#leftFor(dated);
    if (attempt.msats <= left) return undefined;
    const reason = `The price is ${attempt.msats} msats, and today's budget has ${left} of ${this.#limit} left.`;
    await this.#file.end(attempt.hash, { state: "failed", reason });
    throw new PaymentError("budget", reason);
  }

  end(hash: string, ending: AttemptEnding): Promise<void> {
    return this.#file.end(hash, ending);
  }

  /** What the day's earlier attempts leave. If that is too little, it waits for those whose cost is not known yet. */
  async #leftFor({ hash, msats, begunAt }: Attempt & { begunAt: number }): Promise<number> {
    const midnight = begunAt - (begunAt % DAY);
    for (const deadline = this.#clock.monotonic() + UNDER_WAY; ; await sleep(this.#clock, POLL_INTERVAL)) {
      const all: DatedAttempt[] = await this.#file.list();
      const position = all.findIndex((attempt) => attempt.hash === hash);
      const today = all.slice(0, position).filter((attempt) => (attempt.begunAt ?? -1) >= midnight);
      const left = today.reduce((rest, attempt) => rest - costOf(attempt), this.#limit);
      const underWay = today.some((attempt) => !attempt.ending && (attempt.begunAt ?? 0) > begunAt - UNDER_WAY);
      if (msats <= left || !underWay || this.#clock.monotonic() >= deadline) return Math.max(0, left);
    }
  }
}

function costOf({ msats, ending }: Attempt): number {
  if (!ending) return msats + feeReserve(msats);
  return ending.state === "paid" ? costOfPaid(msats, ending) : 0;
}
