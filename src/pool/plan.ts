import { randomUUID } from "node:crypto";
import type { Entry, Round } from "./round.js";
import type { Seat, Worker } from "./seat.js";
import { mustRunAlone } from "./transitions.js";

/** The offers of one round. They count against seats and workers from now, but reach them only with the commit. */
export class Plan {
  readonly #round: Round;
  readonly #offers = new Map<Seat | Worker, number>();
  readonly #alone = new Set<Worker>();

  constructor(round: Round) {
    this.#round = round;
  }

  room(seat: Seat): number {
    return this.#alone.has(seat.worker) ? 0 : seat.wanted - (this.#offers.get(seat) ?? 0);
  }

  load(worker: Worker): number {
    return worker.load + (this.#offers.get(worker) ?? 0);
  }

  leastLoaded(seats: Seat[]): Seat | undefined {
    let best: Seat | undefined;
    for (const seat of seats) {
      if (this.room(seat) > 0 && (!best || this.load(seat.worker) < this.load(best.worker))) best = seat;
    }
    return best;
  }

  offer(seat: Seat, entry: Entry): void {
    const { worker, runner, timeout } = seat;
    const token = randomUUID();
    this.#round.apply(entry, {
      type: "offer",
      hold: { token, worker: worker.id, node: runner.node, runner: runner.name, timeout },
    });
    for (const key of [seat, worker]) this.#offers.set(key, (this.#offers.get(key) ?? 0) + 1);
    if (mustRunAlone(entry.record)) this.#alone.add(worker);
    const offer = { token, job: this.#round.requestOf(entry).job, record: entry.record };
    this.#round.tx.afterCommit(() => {
      seat.wanted--;
      worker.offer(seat, offer);
    });
  }
}
