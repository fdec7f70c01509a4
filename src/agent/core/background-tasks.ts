import type { Clock } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { waitAtMost } from "../../base/timeout.js";

/** The agent's work that no caller awaits. It is tracked so that shutting down can wait for it. */
export class BackgroundTasks {
  readonly #running = new Set<Promise<void>>();
  readonly #clock: Clock;
  readonly #log: Logger;

  constructor(clock: Clock, log: Logger) {
    this.#clock = clock;
    this.#log = log;
  }

  /** Starts a task. If it fails, the error is logged and the other tasks go on. */
  spawn(work: () => Promise<unknown>): void {
    const task = work()
      .then(
        () => {},
        (error: unknown) => this.#log.error({ err: error }, `The agent's work failed: ${messageOf(error)}`),
      )
      .finally(() => this.#running.delete(task));
    this.#running.add(task);
  }

  /** Waits until no task is running, for the grace period at most. */
  drain(): Promise<void> {
    return waitAtMost(this.#clock, TIMING.grace, this.#idle());
  }

  async #idle(): Promise<void> {
    // A task may start others.
    while (this.#running.size > 0) await Promise.all(this.#running);
  }
}
