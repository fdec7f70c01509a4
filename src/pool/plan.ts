import { randomUUID } from "node:crypto";
import type { Entry, Round } from "./round.js";
import type { Seat, Worker } from "./seat.js";
import { mustRunAlone } from "./transitions.js";

const BATCH = 32;

/** The offers of one round. They count against seats and workers from now, but reach them only with the commit. */
export class Plan {
  readonly #round: Round;
  readonly #offers = new Map<Seat | Worker, number>();
  readonly #alone = new Set<Worker>();
  #last?: Seat;

  constructor(round: Round) {
    this.#round = round;
  }

  room(seat: Seat): number {
    return this.#alone.has(seat.worker) ? 0 : seat.wanted - (this.#offers.get(seat) ?? 0);
  }

  load(worker: Worker): number {
    return worker.load + (this.#offers.get(worker) ?? 0);
  }

  /**
   * The seat of the least loaded worker, and of those the one that has waited longest. But a message costs more than
   * a quick job does, so a quick runner that has been chosen gets the next jobs too.
   */
  choose({ record }: Entry, seats: Seat[], fits: (seat: Seat) => boolean): Seat | undefined {
    const open = (seat: Seat): boolean => this.room(seat) > 0 && fits(seat);
    const last = mustRunAlone(record) ? undefined : this.#last;
    if (last?.worker.isQuick(last.runner) && this.load(last.worker) < BATCH && seats.includes(last) && open(last))
      return last;
    let best: Seat | undefined;
    for (const seat of seats) {
      const lead = best ? this.load(best.worker) - this.load(seat.worker) || best.offeredAt - seat.offeredAt : 1;
      if (lead > 0 && open(seat)) best = seat;
    }
    return best;
  }

  offer(seat: Seat, entry: Entry): void {
    const { worker, runner, timeout } = seat;
    const token = randomUUID();
    this.#last = seat;
    this.#round.apply(entry, {
      type: "offer",
      hold: { token, worker: worker.id, node: runner.node, runner: runner.name, timeout },
    });
    for (const key of [seat, worker]) this.#offers.set(key, (this.#offers.get(key) ?? 0) + 1);
    if (mustRunAlone(entry.record)) this.#alone.add(worker);
    const offer = { token, job: this.#round.requestOf(entry).job, record: entry.record };
    this.#round.tx.afterCommit(() => {
      seat.wanted--;
      seat.offeredAt = this.#round.tx.now;
      worker.offer(seat, offer);
    });
  }
}
