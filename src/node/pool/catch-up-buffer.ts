import type { Clock } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import type { PoolMessage, ReportMessage } from "../../rpc/stream.js";

type Claim = Pick<ReportMessage, "jobId" | "token" | "runner">;

/**
 * Keeps a node from running offers that expired unread while its event loop was blocked. Their jobs may have run
 * elsewhere, and the closures that say so are further back in the stream. So from the first offer after a long block,
 * messages are held until the pool has answered a probe, and are then handled together.
 */
export class CatchUpBuffer {
  readonly #clock: Clock;
  readonly #release: (claim: Claim) => void;
  #held: PoolMessage[] = [];
  #lastTurnAt = 0;
  #wasBlocked = false;
  /** The token of the unanswered probe. A probe releases a claim that does not exist, which the pool merely closes. */
  #probe?: string;

  constructor(clock: Clock, release: (claim: Claim) => void) {
    this.#clock = clock;
    this.#release = release;
  }

  /** Call it for each new stream. */
  reset(): void {
    this.#held = [];
    this.#lastTurnAt = this.#clock.monotonic();
    this.#wasBlocked = false;
    this.#probe = undefined;
  }

  /** Call it at each heartbeat, so that an idle event loop is not mistaken for a blocked one. */
  noteTurn(): void {
    const now = this.#clock.monotonic();
    this.#wasBlocked ||= now - this.#lastTurnAt >= TIMING.offer;
    this.#lastTurnAt = now;
  }

  /** Takes the pool's next message, and returns the messages to handle now. */
  add(message: PoolMessage): PoolMessage[] {
    this.noteTurn();
    this.#held.push(message);
    if (this.#probe && !message.closures.some(({ token }) => token === this.#probe)) return [];
    this.#probe = undefined;
    const offer = this.#wasBlocked ? this.#held.flatMap(({ offers }) => offers).at(-1) : undefined;
    if (!offer?.job) return this.#held.splice(0);
    this.#wasBlocked = false;
    this.#probe = `probe-${offer.token}`;
    this.#release({ jobId: offer.job.id, token: this.#probe, runner: offer.runner });
    return [];
  }
}
