/**
 * The most that one call may pay out of a budget that it shares with others: its bid, or else the announced price.
 * Without it, one provider could ask for everything that is left.
 */
export class PriceCap {
  readonly #limit: number;
  readonly #name: string;
  #asked = 0;

  /** With neither a bid nor a fixed price, there is no cap. */
  constructor({ bid, price }: { bid?: number; price?: number | "flexible" } = {}) {
    this.#limit = bid || (typeof price === "number" ? price : Number.POSITIVE_INFINITY);
    this.#name = bid ? "bid" : "announced price";
  }

  /** Counts one of the call's invoices. Returns the reason if it must not be paid. */
  admit(msats: number): string | undefined {
    const total = this.#asked + msats;
    if (total > this.#limit) {
      const excess = `That makes ${total} msats, which is more than the ${this.#name} of ${this.#limit}.`;
      return `${excess} To pay more, give this call a number as its budget.`;
    }
    this.#asked = total;
    return undefined;
  }
}
