import { type Clock, repeat, SECOND } from "../../base/clock.js";
import { CLAIM_PREFIX_LENGTH, type KeepAlive } from "../../rpc/stream.js";

const BEAT_INTERVAL = SECOND;
/** The event loop counts as blocked if it has not beaten between two checks. */
const CHECK_INTERVAL = 2 * SECOND;
const REMEMBERED_CLAIMS = 1024;
const COUNTER_BYTES = 4;

/**
 * Lets a second thread see that a runner has blocked the event loop, which then sends no heartbeats. Each thread has a
 * `LoopMonitor` over the same shared memory, so a job costs no message between them.
 */
export class LoopMonitor {
  readonly memory: SharedArrayBuffer;
  readonly #beats: Int32Array;
  /** A ring buffer with the start of each recent claim's token. */
  readonly #claims: Buffer;
  #nextClaim = 0;

  constructor(memory = new SharedArrayBuffer(COUNTER_BYTES + REMEMBERED_CLAIMS * CLAIM_PREFIX_LENGTH)) {
    this.memory = memory;
    this.#beats = new Int32Array(memory, 0, 1);
    this.#claims = Buffer.from(memory, COUNTER_BYTES);
  }

  /** On the main thread: shows that the event loop turns, until the signal aborts. */
  beat(clock: Clock, signal: AbortSignal): Promise<void> {
    return repeat(clock, BEAT_INTERVAL, signal, () => Atomics.add(this.#beats, 0, 1));
  }

  /** On the main thread: records a claim, in case its run blocks the loop before the pool has stored it. */
  noteClaim(token: string): void {
    this.#claims.write(token, this.#nextClaim * CLAIM_PREFIX_LENGTH, CLAIM_PREFIX_LENGTH, "latin1");
    this.#nextClaim = (this.#nextClaim + 1) % REMEMBERED_CLAIMS;
  }

  /** On the second thread: calls `send` every few seconds while the loop is blocked. `send` must not reject. */
  watch(process: string, clock: Clock, send: (message: KeepAlive) => Promise<unknown>): Promise<void> {
    let seen = Atomics.load(this.#beats, 0);
    return repeat(clock, CHECK_INTERVAL, new AbortController().signal, async () => {
      const before = seen;
      seen = Atomics.load(this.#beats, 0);
      if (seen === before) await send({ process, claims: this.#claims.toString("latin1").replace(/\0+$/, "") });
    });
  }
}
