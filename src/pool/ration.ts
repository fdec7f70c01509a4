import { type Clock, minuteOf } from "../base/clock.js";

/** How often a minute the pool does a thing for customers, so that their flood does not become a flood of our own. */
export class Ration {
  readonly #clock: Clock;
  readonly #each: number;
  readonly #inAll: number;
  readonly #byCustomer = new Map<string, number>();
  #total = 0;
  #minute = 0;

  constructor(clock: Clock, each: number, inAll = Number.POSITIVE_INFINITY) {
    this.#clock = clock;
    this.#each = each;
    this.#inAll = inAll;
  }

  allows(customer: string): boolean {
    const minute = minuteOf(this.#clock.now());
    if (minute !== this.#minute) {
      this.#minute = minute;
      this.#total = 0;
      this.#byCustomer.clear();
    }
    return this.#total < this.#inAll && (this.#byCustomer.get(customer) ?? 0) < this.#each;
  }

  /** Says whether there was one left to spend. */
  spend(customer: string): boolean {
    if (!this.allows(customer)) return false;
    this.#total++;
    this.#byCustomer.set(customer, (this.#byCustomer.get(customer) ?? 0) + 1);
    return true;
  }
}
