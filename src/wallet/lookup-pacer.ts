import { type Clock, MINUTE, SECOND } from "../base/clock.js";

/** Lookups a minute. The first rate is half of the lowest known limit, which is Coinos's. */
const FIRST_RATE = 30;
const LOWEST_RATE = 12;
const HIGHEST_RATE = 480;
/** How many lookups may be made ahead of the rate. */
const BURST = 10;
/** After a refusal, lookups stop for this long, so that the requests which the wallet allows next go to new invoices. */
const PAUSE = 5 * SECOND;
/** How long a learned limit holds before a higher rate is tried. */
const LIMIT_TTL = 10 * MINUTE;

/**
 * Keeps background lookups within a wallet's rate limit, and leaves room for new invoices, which never wait here.
 * NIP-47 cannot tell the limit, so it is learned: the rate doubles each minute in which it is used, and falls to half of
 * what the wallet allowed once it refuses a request.
 */
export class LookupPacer {
  readonly #clock: Clock;
  /** When the wallet was sent each request that it did not refuse, during the last minute. */
  readonly #accepted: number[] = [];
  #rate = FIRST_RATE;
  #hasRefused = false;
  #raiseAt: number | undefined;
  /** When the lookups made so far would be over, had they been spread evenly at the rate. */
  #busyUntil = Number.NEGATIVE_INFINITY;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The milliseconds until the next background lookup may be made. */
  get delay(): number {
    return Math.max(0, Math.ceil(this.#busyUntil - BURST * this.#interval - this.#clock.monotonic()));
  }

  /** Counts a lookup against the rate. */
  spend(): void {
    const now = this.#clock.monotonic();
    if (this.#busyUntil < now && !this.#hasRefused) this.#raiseAt = undefined;
    this.#raiseAt ??= now + MINUTE;
    if (now >= this.#raiseAt && this.#busyUntil > now && this.#rate < HIGHEST_RATE) {
      this.#rate = Math.min(2 * this.#rate, HIGHEST_RATE);
      this.#raiseAt = now + MINUTE;
    }
    this.#busyUntil = Math.max(this.#busyUntil, now) + this.#interval;
  }

  /** Takes back the count of a lookup that found a payment, unless the wallet has shown that it has a rate limit. */
  uncount(): void {
    if (!this.#hasRefused) this.#busyUntil -= this.#interval;
  }

  /** Records that the wallet has taken a request of any kind. */
  accepted(): void {
    this.#forgetOld();
    this.#accepted.push(this.#clock.monotonic());
  }

  /** Records that the wallet has refused a request for its rate limit. */
  refused(): void {
    const now = this.#clock.monotonic();
    this.#forgetOld();
    this.#hasRefused = true;
    this.#rate = Math.max(LOWEST_RATE, Math.min(this.#rate, this.#accepted.length / 2));
    this.#raiseAt = now + LIMIT_TTL;
    this.#busyUntil = now + PAUSE + BURST * this.#interval;
  }

  get #interval(): number {
    return MINUTE / this.#rate;
  }

  #forgetOld(): void {
    const oldest = this.#clock.monotonic() - MINUTE;
    while ((this.#accepted[0] ?? Number.POSITIVE_INFINITY) <= oldest) this.#accepted.shift();
  }
}
