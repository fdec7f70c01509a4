import { Plan } from "./plan.js";
import type { Entry, Round } from "./round.js";
import { descendantsIn, type Seat, type Worker } from "./seat.js";
import { mustRunAlone } from "./transitions.js";

const MAX_OFFERS_PER_QUEUE = 256;

/** Decides which queued job is offered to which seat. */
export class Dispatcher {
  readonly #seats = new Map<string, Set<Seat>>();
  /** The queues that may have jobs in the store. The others cost a round nothing. */
  readonly #occupied = new Set<string>();
  /** Workers that get no new jobs, so as to be free for one in this queue that must run alone. */
  readonly #draining = new WeakMap<Worker, string>();

  /** The queues from which some seat would take a job. */
  get hungry(): string[] {
    return [...this.#seats.keys()].filter((queue) => this.#hungrySeats(queue).length > 0);
  }

  /** A round could make an offer from the store. */
  get hasWork(): boolean {
    return [...this.#occupied].some((queue) => this.#hungrySeats(queue).length > 0);
  }

  add(seat: Seat): void {
    for (const queue of queuesOf(seat)) {
      this.#seats.set(queue, (this.#seats.get(queue) ?? new Set()).add(seat));
      this.#occupied.add(queue);
    }
  }

  remove(seat: Seat): void {
    for (const queue of queuesOf(seat)) {
      const seats = this.#seats.get(queue);
      if (!seats?.delete(seat) || seats.size > 0) continue;
      this.#seats.delete(queue);
      this.#occupied.delete(queue);
    }
  }

  markOccupied(queue: string): void {
    if (this.#seats.has(queue)) this.#occupied.add(queue);
  }

  async dispatch(round: Round): Promise<void> {
    const fresh = new Map<string, Entry[]>();
    for (const entry of round.touched) {
      for (const queue of round.queuesOf(entry)) fresh.get(queue)?.push(entry) ?? fresh.set(queue, [entry]);
    }
    const plan = new Plan(round);
    for (const queue of new Set([...this.#occupied, ...fresh.keys()])) {
      const seats = this.#hungrySeats(queue).filter((seat) => plan.room(seat) > 0);
      if (seats.length === 0) continue;
      for (const { worker } of this.#seats.get(queue) ?? []) {
        if (this.#draining.get(worker) === queue) this.#draining.delete(worker);
      }
      const room = Math.min(
        MAX_OFFERS_PER_QUEUE,
        seats.reduce((sum, seat) => sum + plan.room(seat), 0),
      );
      const stored = this.#occupied.delete(queue) ? round.adopt(await round.tx.queues.lockFirst(queue, room)) : [];
      // New jobs come into question only if none that came earlier is left in the store.
      const candidates = stored.length === room ? stored : [...stored, ...(fresh.get(queue) ?? [])];
      this.#assign(round, plan, queue, candidates, seats);
      if (stored.length === room || stored.some(({ record }) => record.state.name === "queued"))
        this.markOccupied(queue);
    }
  }

  #assign(round: Round, plan: Plan, queue: string, candidates: Entry[], seats: Seat[]): void {
    for (const entry of candidates) {
      const { record } = entry;
      if (record.expiresAt <= round.tx.now) round.apply(entry, { type: "tick", spareHolds: true });
      if (entry.record.state.name !== "queued") continue;
      const seat = plan.choose(
        entry,
        seats,
        ({ worker, runner, lender }) =>
          (Boolean(lender) || !this.#draining.has(worker)) && !record.declinedBy.includes(runner.id),
      );
      if (!seat) continue;
      if (!seat.lender && mustRunAlone(record) && plan.load(seat.worker) > 0) {
        this.#draining.set(seat.worker, queue);
        // The wait ends at the queue's next turn, which must come even if the job is taken from another queue.
        this.markOccupied(queue);
      } else plan.offer(seat, entry);
    }
  }

  /** A lent slot is open whatever else its worker waits for, since its lender cannot end without it. */
  #hungrySeats(queue: string): Seat[] {
    return [...(this.#seats.get(queue) ?? [])].filter(
      ({ wanted, worker, lender }) =>
        wanted > 0 && (lender || (worker.available && (this.#draining.get(worker) ?? queue) === queue)),
    );
  }
}

function queuesOf({ runner, lender }: Seat): string[] {
  return [runner.queue, runner.id].map((queue) => (lender ? descendantsIn(queue, lender) : queue));
}
