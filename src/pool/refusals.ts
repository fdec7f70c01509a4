import { type Clock, minuteOf } from "../base/clock.js";
import type { Limits } from "../base/limits.js";

/** Rations the refusals that are published, so that a flood of requests does not become a flood of our own. */
export class Refusals {
  readonly #limits: Limits;
  readonly #clock: Clock;
  readonly #byCustomer = new Map<string, number>();
  #total = 0;
  #minute = 0;

  constructor(limits: Limits, clock: Clock) {
    this.#limits = limits;
    this.#clock = clock;
  }

  allows(customer: string): boolean {
    const minute = minuteOf(this.#clock.now());
    if (minute !== this.#minute) {
      this.#minute = minute;
      this.#total = 0;
      this.#byCustomer.clear();
    }
    const { refusalsPerMinute, refusalsPerCustomerMinute } = this.#limits;
    return this.#total < refusalsPerMinute && (this.#byCustomer.get(customer) ?? 0) < refusalsPerCustomerMinute;
  }

  /** Says whether there was one left to spend. */
  spend(customer: string): boolean {
    if (!this.allows(customer)) return false;
    this.#total++;
    this.#byCustomer.set(customer, (this.#byCustomer.get(customer) ?? 0) + 1);
    return true;
  }
}
