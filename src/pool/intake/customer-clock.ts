import { EventEmitter } from "node:events";
import { type Clock, MINUTE, offsetOf, SECOND } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import type { NostrEvent } from "../../nostr/event.js";
import type { Store } from "../../store/store.js";

/** Two clocks that differ by less than this are both taken to be right. */
export const USUAL_SKEW = 5 * MINUTE;
/** Every subscription overlaps with the last by more than this. */
const NEGLIGIBLE = 30 * SECOND;
const SAMPLES = 5;
/** Anyone can date a request at will, so strangers may make us read the relays again only this often. */
const REREAD_INTERVAL = 10 * MINUTE;

/**
 * Estimates the customers' time, as the median of what the last few requests show. Relays filter by the dates that
 * customers give, so a pool whose clock is fast must ask from that much earlier. An estimate that is too high loses no
 * request, though it may let a stored one outlive its expiration.
 */
export class CustomerClock extends EventEmitter<{
  /** Our clock leads by more than was known, so earlier queries may have missed requests. */
  lead: [];
}> {
  readonly #clock: Clock;
  /** Each is a customer's time minus our monotonic time, so a step of our clock does not change it. */
  #samples: number[];
  /** The least lead that a query has allowed for since the last `lead` event. */
  #allowedFor = 0;
  #emittedAt = Number.NEGATIVE_INFINITY;

  constructor(clock: Clock) {
    super();
    this.#clock = clock;
    this.#samples = [offsetOf(clock)];
  }

  /** How many milliseconds our clock is ahead of the customers', or 0 if it is not. */
  get lead(): number {
    const lead = Math.round(offsetOf(this.#clock) - lowMedian(this.#samples));
    return lead > NEGLIGIBLE && lead <= TIMING.clockSkew ? lead : 0;
  }

  /** Starts from the lead that the last stored jobs had. */
  async load(store: Store): Promise<void> {
    const jobs = await store.read(async ({ jobHistory }) => {
      const { last } = await jobHistory.seqRange();
      return jobHistory.findBySeq(Array.from({ length: SAMPLES }, (_, index) => last - index));
    });
    const offset = offsetOf(this.#clock);
    if (jobs.length > 0) this.#samples = [lowMedian(jobs.map(({ record }) => offset - (record.clockLead ?? 0)))];
    this.#allowedFor = this.lead;
  }

  /** Learns from a request's date. A stored request may be old, so it can show only that the lead is too high. */
  observe({ created_at }: NostrEvent, backlog: boolean): void {
    const now = this.#clock.monotonic();
    if (backlog && (this.lead === 0 || this.fits(this.#clock.now() - created_at * SECOND))) return;
    this.#samples = [...this.#samples, created_at * SECOND - now].slice(-SAMPLES);
    const { lead } = this;
    this.#allowedFor = Math.min(this.#allowedFor, lead);
    if (lead - this.#allowedFor <= USUAL_SKEW || now - this.#emittedAt < REREAD_INTERVAL) return;
    this.#allowedFor = lead;
    this.#emittedAt = now;
    this.emit("lead");
  }

  /** Whether a request that is this old by our clock can have been dated by the customers' clock. */
  fits(age: number): boolean {
    return age >= this.lead - USUAL_SKEW;
  }
}

/** Of two middle values this takes the earlier time, since a query from too early misses nothing. */
function lowMedian(offsets: number[]): number {
  return [...offsets].sort((a, b) => a - b)[(offsets.length - 1) >> 1] ?? 0;
}
