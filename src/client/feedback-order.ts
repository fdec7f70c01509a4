import { type Cancel, type Clock, SECOND } from "../base/clock.js";
import type { FeedbackReply } from "../nip90/reply.js";

/** How long feedback waits for an earlier one, which a relay may have refused or lost. */
const GAP_TIMEOUT = SECOND;
const MAX_HELD = 256;

/** A reorder buffer: it passes one job's feedback on in `sequence` order. Feedback with no number is not held. */
export class FeedbackOrder {
  readonly #clock: Clock;
  readonly #deliver: (feedback: FeedbackReply) => void;
  /** Sorted by sequence. */
  readonly #held: { sequence: number; feedback: FeedbackReply }[] = [];
  #last = 0;
  #cancelTimer?: Cancel;

  constructor(clock: Clock, deliver: (feedback: FeedbackReply) => void) {
    this.#clock = clock;
    this.#deliver = deliver;
  }

  /** Feedback that comes after a later one was passed on is dropped, unless it is an error or asks for payment. */
  add(feedback: FeedbackReply): void {
    const { sequence, status, charge } = feedback;
    if (sequence === undefined || sequence < this.#last) {
      if (sequence === undefined || charge || status === "error") this.#deliver(feedback);
      return;
    }
    this.#held.splice(this.#held.findLastIndex((held) => held.sequence <= sequence) + 1, 0, { sequence, feedback });
    this.#release(this.#held.length > MAX_HELD ? 1 : 0);
  }

  /** Passes on all that is held, without waiting for what is missing. */
  flush(): void {
    this.#release(this.#held.length);
  }

  /** Passes on the first `count` whatever is missing before them, and then those that follow without a gap. */
  #release(count: number): void {
    for (let next = this.#held[0]; next && (count-- > 0 || next.sequence <= this.#last + 1); next = this.#held[0]) {
      this.#held.shift();
      this.#last = next.sequence;
      this.#deliver(next.feedback);
    }
    if (this.#held.length > 0) this.#cancelTimer ??= this.#clock.after(GAP_TIMEOUT, () => this.flush());
    else {
      this.#cancelTimer?.();
      this.#cancelTimer = undefined;
    }
  }
}
