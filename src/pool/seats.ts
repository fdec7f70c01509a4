import { SetupError } from "../base/errors.js";
import type { Want } from "../rpc/stream.js";
import type { Dispatcher } from "./dispatcher.js";
import type { Introduction } from "./hello.js";
import type { Seat, Worker } from "./seat.js";

/** One connection's seats: one for each runner, and one for each job that lends its slot while it waits. */
export class Seats {
  readonly #dispatcher: Dispatcher;
  readonly #limit: number;
  readonly #own: Map<string, Seat>;
  readonly #lent = new Map<string, Seat>();
  #closed = false;

  constructor(worker: Worker, { runners }: Introduction, dispatcher: Dispatcher, limit: number) {
    this.#dispatcher = dispatcher;
    this.#limit = limit;
    this.#own = new Map(runners.map((one) => [one.runner.name, { ...one, worker, wanted: 0, offeredAt: 0 }]));
  }

  of(runner: string): Seat {
    const seat = this.#own.get(runner);
    if (!seat) throw new SetupError(`The hello named no runner ${JSON.stringify(runner)}.`);
    return seat;
  }

  open(): void {
    if (!this.#closed) for (const seat of this.#own.values()) this.#dispatcher.add(seat);
  }

  want({ runner, count, lender }: Want): void {
    const seat = this.of(runner);
    if (lender) this.#lend({ ...seat, lender, wanted: Math.min(count, 1) }, lender);
    else seat.wanted = Math.min(seat.wanted + count, this.#limit);
  }

  close(): void {
    this.#closed = true;
    for (const seat of [...this.#own.values(), ...this.#lent.values()]) this.#dispatcher.remove(seat);
  }

  #lend(seat: Seat, lender: string): void {
    const earlier = this.#lent.get(lender);
    if (earlier) this.#dispatcher.remove(earlier);
    this.#lent.delete(lender);
    if (seat.wanted === 0 || this.#closed || this.#lent.size >= this.#limit) return;
    this.#lent.set(lender, seat);
    this.#dispatcher.add(seat);
  }
}
