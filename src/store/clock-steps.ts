import { EventEmitter } from "node:events";
import { type Clock, MINUTE, offsetOf, SECOND } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import type { Transaction } from "./transaction.js";

/** A smaller change is not treated as a step. Every deadline has at least this much slack. */
const TOLERANCE = SECOND;
const SAVE_INTERVAL = MINUTE;
/** A clock that has stepped may be wrong, and step back. It is trusted again after this long. */
const SETTLING_TIME = 10 * MINUTE;

/** The bounds of the database's time minus our monotonic time. It is not known when in a round trip the former was read. */
interface Offset {
  least: number;
  most: number;
}

/**
 * Makes stored deadlines behave like durations. They have to be dates, since they outlive a process. So this compares
 * the database's clock with the monotonic one at the start of each transaction, and if it has stepped, moves every
 * deadline by as much before anything reads one.
 */
export class ClockSteps extends EventEmitter<{
  /** The database's clock has stepped, and the deadlines have been moved. Or this process's own clock has. */
  step: [];
}> {
  readonly #clock: Clock;
  readonly #log: Logger;
  #offset?: Offset;
  /** The database may be on another machine, so this process's clock can step by itself. */
  #ownOffset: number;
  #savedAt = Number.NEGATIVE_INFINITY;
  #steppedAt = Number.NEGATIVE_INFINITY;

  constructor(clock: Clock, log: Logger) {
    super();
    this.#clock = clock;
    this.#log = log;
    this.#ownOffset = offsetOf(clock);
  }

  /** False for a while after a step. Nothing should be deleted for its age meanwhile. */
  get settled(): boolean {
    return this.#clock.monotonic() - this.#steppedAt > SETTLING_TIME;
  }

  /**
   * The clock by which to judge a stored deadline outside a transaction. It has the database's time, and follows a step
   * only once the deadlines have moved.
   */
  readonly storeClock: Clock = {
    now: () => (this.#offset ? this.#clock.monotonic() + this.#offset.least : this.#clock.now()),
    monotonic: () => this.#clock.monotonic(),
    after: (delay, task) => this.#clock.after(delay, task),
  };

  /** Must run first in every transaction. `begunAt` is the monotonic time just before the transaction was begun. */
  async check(tx: Transaction, begunAt: number): Promise<void> {
    const time = this.#clock.monotonic();
    const offset = { least: tx.now - time, most: tx.now - begunAt };
    const step = this.#offset ? stepBetween(this.#offset, offset) : 0;
    if (step !== 0) this.#steppedAt = time;
    if (step !== 0 || time - this.#savedAt >= SAVE_INTERVAL) {
      await this.#save(tx, step);
      tx.afterCommit(() => {
        this.#savedAt = time;
      });
    }
    tx.afterCommit(() => {
      // A slow transaction gives wide bounds, within which the next step could hide.
      if (!this.#offset || step !== 0 || time - begunAt < TOLERANCE) this.#offset = offset;
      const ownStep = offsetOf(this.#clock) - this.#ownOffset;
      this.#ownOffset += ownStep;
      if (step === 0 && Math.abs(ownStep) <= TOLERANCE) return;
      this.#log.warn(
        { seconds: Math.round((step || ownStep) / SECOND) },
        step ? "The clock has stepped. Deadlines have moved with it." : "This machine's clock has stepped.",
      );
      this.emit("step");
    });
  }

  async #save(tx: Transaction, observed: number): Promise<void> {
    const sinceSaved = tx.now - (await tx.clock.exchange(tx.now));
    // Between two runs only a step back shows. A step forward looks like time that has passed.
    const step = observed || (sinceSaved < -TOLERANCE ? sinceSaved : 0);
    // Every process sees the step. If the saved reading fits the new time better, another one has handled it.
    if (Math.abs(sinceSaved - step) < Math.abs(sinceSaved)) await tx.clock.shiftDeadlines(step, tx.now);
  }
}

function stepBetween(before: Offset, after: Offset): number {
  const step = Math.max(0, after.least - before.most) + Math.min(0, after.most - before.least);
  return Math.abs(step) > TOLERANCE ? Math.round(step) : 0;
}
