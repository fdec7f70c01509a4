import type { FeedbackReply, ResultReply } from "../nip90/reply.js";

export interface Result extends ResultReply {
  /** Why the `charge` that came with it was not paid. */
  unpaid?: string;
}

/** What has been heard of one job: its feedback, and then one outcome. */
export class ReplyStream {
  readonly outcome: Promise<Result>;
  readonly #feedback: FeedbackReply[] = [];
  readonly #ending = new AbortController();
  readonly #readers: (() => void)[] = [];
  #settle!: (outcome: Result | Promise<never>) => void;

  constructor() {
    this.outcome = new Promise((resolve) => {
      this.#settle = resolve;
    });
    // A job that only feeds another is never asked for its result.
    this.outcome.catch(() => {});
  }

  /** Aborts when the outcome is known. */
  get ended(): AbortSignal {
    return this.#ending.signal;
  }

  add(feedback: FeedbackReply): void {
    this.#feedback.push(feedback);
    this.#wake();
  }

  succeed(result: Result): void {
    this.#end(result);
  }

  fail(error: unknown): void {
    if (!this.ended.aborted) this.#end(Promise.reject(error));
  }

  async *read(): AsyncGenerator<FeedbackReply, void> {
    for (let next = 0; next < this.#feedback.length || !this.ended.aborted; ) {
      const feedback = this.#feedback[next];
      if (feedback) {
        next++;
        yield feedback;
      } else await new Promise<void>((resolve) => this.#readers.push(resolve));
    }
  }

  #end(outcome: Result | Promise<never>): void {
    this.#settle(outcome);
    this.#ending.abort();
    this.#wake();
  }

  #wake(): void {
    for (const wake of this.#readers.splice(0)) wake();
  }
}
