import { type Clock, repeat, SECOND } from "../../base/clock.js";
import { CLAIM_PREFIX_LENGTH, type KeepAlive } from "../../rpc/stream.js";

const BEAT_INTERVAL = SECOND;
/** The event loop counts as blocked if it has not beaten between two checks. */
const CHECK_INTERVAL = 2 * SECOND;
/** Longer than the pool waits past a time-out. A job that had not failed yet would go on to block a second node. */
const TIMEOUT_SLACK = 45 * SECOND;
const REMEMBERED_CLAIMS = 1024;
/** The places of the two numbers at the start of the shared memory. */
const BEATS = 0;
const LONGEST_TIMEOUT = 1;
const NUMBER_BYTES = 8;

/**
 * Lets a second thread see that a runner has blocked the event loop, which then sends no heartbeats. Each thread has a
 * `LoopMonitor` over the same shared memory, so a job costs no message between them.
 */
export class LoopMonitor {
  readonly memory: SharedArrayBuffer;
  readonly #numbers: Int32Array;
  /** A ring buffer with the start of each recent claim's token. */
  readonly #claims: Buffer;
  #nextClaim = 0;

  constructor(memory = new SharedArrayBuffer(NUMBER_BYTES + REMEMBERED_CLAIMS * CLAIM_PREFIX_LENGTH)) {
    this.memory = memory;
    this.#numbers = new Int32Array(memory, 0, 2);
    this.#claims = Buffer.from(memory, NUMBER_BYTES);
  }

  /** On the main thread: shows that the event loop turns, until the signal aborts. `timeouts` gives those of the open runs. */
  beat(clock: Clock, signal: AbortSignal, timeouts: () => number[]): Promise<void> {
    return repeat(clock, BEAT_INTERVAL, signal, () => {
      Atomics.add(this.#numbers, BEATS, 1);
      Atomics.store(this.#numbers, LONGEST_TIMEOUT, Math.max(0, ...new Set(timeouts())));
    });
  }

  /** On the main thread: records a new run's time-out, in case it blocks the loop before the next beat. */
  noteRun(timeout: number): void {
    if (timeout > Atomics.load(this.#numbers, LONGEST_TIMEOUT)) Atomics.store(this.#numbers, LONGEST_TIMEOUT, timeout);
  }

  /** On the main thread: records a claim, in case its run blocks the loop before the pool has stored it. */
  noteClaim(token: string): void {
    this.#claims.write(token, this.#nextClaim * CLAIM_PREFIX_LENGTH, CLAIM_PREFIX_LENGTH, "latin1");
    this.#nextClaim = (this.#nextClaim + 1) % REMEMBERED_CLAIMS;
  }

  /**
   * On the second thread: calls `onBlocked` every few seconds while the loop is blocked. It must not reject. `isStuck`
   * says whether the block has lasted `stuckAfter` milliseconds, and the pool has timed out every open run.
   */
  watch(
    process: string,
    clock: Clock,
    onBlocked: (message: KeepAlive, isStuck: boolean) => Promise<unknown>,
    stuckAfter = Number.POSITIVE_INFINITY,
  ): Promise<void> {
    let seen = Atomics.load(this.#numbers, BEATS);
    // This counts checks, so that the time for which the whole process was frozen is left out.
    let blockedFor = 0;
    return repeat(clock, CHECK_INTERVAL, new AbortController().signal, async () => {
      const before = seen;
      seen = Atomics.load(this.#numbers, BEATS);
      blockedFor = seen === before ? blockedFor + CHECK_INTERVAL : 0;
      if (blockedFor === 0) return;
      const timeout = Atomics.load(this.#numbers, LONGEST_TIMEOUT);
      const claims = this.#claims.toString("latin1").replace(/\0+$/, "");
      await onBlocked({ process, claims }, blockedFor >= Math.max(stuckAfter, timeout + TIMEOUT_SLACK));
    });
  }
}
