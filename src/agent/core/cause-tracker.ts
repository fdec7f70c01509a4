import { AsyncLocalStorage } from "node:async_hooks";
import type { Cause } from "./action.js";

const UNKNOWN_CAUSE =
  "Its cause is not known. For the program's own work, use runtime.policy.because({ trusted: true }, work).";

/** Keeps track of the cause of the code that is running, across `await`s and timers. */
export class CauseTracker {
  readonly #storage = new AsyncLocalStorage<Cause>();
  #exposed = false;

  /**
   * The current cause. Code outside any signal or job is normally the program's own. Once strangers can reach the
   * handlers, it may also be a handler that lost its cause in a queue or an emitter, so it is in doubt.
   */
  get current(): Cause {
    return this.#storage.getStore() ?? { trusted: true, doubt: this.#exposed ? UNKNOWN_CAUSE : undefined };
  }

  /** Records that strangers' messages can reach the program's handlers from now on. */
  markExposed(): void {
    this.#exposed = true;
  }

  /** Runs `work`, and everything that it starts, under this cause. */
  because<Result>(cause: Cause, work: () => Result): Result {
    return this.#storage.run(cause, work);
  }

  /**
   * Like `because`, but whatever is still running when `work` has settled is put in doubt. A task queue starts its next
   * task in the async context of the previous one, so that leftover work may be someone else's.
   */
  async during(given: Cause, work: () => unknown): Promise<unknown> {
    const cause = { ...given };
    try {
      return await this.because(cause, work);
    } finally {
      cause.doubt = UNKNOWN_CAUSE;
    }
  }
}
