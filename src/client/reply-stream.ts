import type { RemoteFile } from "../files/remote-file.js";
import type { FeedbackReply, ResultReply } from "../nip90/reply.js";

/**
 * A job's result.
 *
 * @example
 * ```ts
 * import { type Job } from "openagents-node/client";
 *
 * declare const job: Job;
 * const { content, unpaid } = await job.result();
 * ```
 */
export interface Result extends ResultReply {
  /** Set if the result is a file. `content` is then its URL, where an encrypted job's file is ciphertext. */
  file?: RemoteFile;
  /** Set if the result came with a `charge` that was not paid. It says why. */
  unpaid?: string;
}

/** The most feedback that is kept for one job, and the most characters in it. Past either, the oldest is dropped. */
const MAX_KEPT = 2000;
const MAX_KEPT_LENGTH = 2_000_000;

/** One job's replies: its latest feedback, which any number of readers can replay, and then one outcome. */
export class ReplyStream {
  readonly outcome: Promise<Result>;
  readonly #feedback: FeedbackReply[] = [];
  readonly #ending = new AbortController();
  readonly #readers: (() => void)[] = [];
  #dropped = 0;
  #length = 0;
  #settle!: (outcome: Result | Promise<never>) => void;

  constructor() {
    this.outcome = new Promise((resolve) => {
      this.#settle = resolve;
    });
    // Avoids an unhandled rejection: nobody awaits the result of a job that is only the input of another.
    this.outcome.catch(() => {});
  }

  /** Aborts when the outcome is known. */
  get ended(): AbortSignal {
    return this.#ending.signal;
  }

  add(feedback: FeedbackReply): void {
    this.#feedback.push(feedback);
    this.#length += lengthOf(feedback);
    while (this.#feedback.length > MAX_KEPT || (this.#length > MAX_KEPT_LENGTH && this.#feedback.length > 1)) {
      this.#length -= lengthOf(this.#feedback.shift());
      this.#dropped++;
    }
    this.#wake();
  }

  succeed(result: Result): void {
    this.#end(result);
  }

  fail(error: unknown): void {
    if (!this.ended.aborted) this.#end(Promise.reject(error));
  }

  async *read(): AsyncGenerator<FeedbackReply, void> {
    for (let next = 0; next < this.#dropped + this.#feedback.length || !this.ended.aborted; ) {
      next = Math.max(next, this.#dropped);
      const feedback = this.#feedback[next - this.#dropped];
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

function lengthOf(feedback?: FeedbackReply): number {
  return JSON.stringify(feedback ?? "").length;
}
