import type { BatchJob, JobBatch } from "./job-batch.js";
import { OfferPlan } from "./offer-plan.js";
import { descendantQueue, type NodeProcess, type RunnerSlots } from "./runner-slots.js";
import { mustRunAlone } from "./transitions.js";

const MAX_OFFERS_PER_QUEUE = 256;

/** Decides which queued job is offered to which seat. */
export class Dispatcher {
  readonly #allSlots = new Map<string, Set<RunnerSlots>>();
  /** The queues that may have jobs in the store. The others cost a round nothing. */
  readonly #occupied = new Set<string>();
  /** Workers that get no new jobs, so as to be free for one in this queue that must run alone. */
  readonly #draining = new WeakMap<NodeProcess, string>();

  /** The queues from which some seat would take a job. */
  get queuesWithFreeSlots(): string[] {
    return [...this.#allSlots.keys()].filter((queue) => this.#hungrySeats(queue).length > 0);
  }

  /** A round could make an offer from the store. */
  get hasWork(): boolean {
    return [...this.#occupied].some((queue) => this.#hungrySeats(queue).length > 0);
  }

  add(slots: RunnerSlots): void {
    for (const queue of queuesOf(slots)) {
      this.#allSlots.set(queue, (this.#allSlots.get(queue) ?? new Set()).add(slots));
      this.#occupied.add(queue);
    }
  }

  remove(slots: RunnerSlots): void {
    for (const queue of queuesOf(slots)) {
      const allSlots = this.#allSlots.get(queue);
      if (!allSlots?.delete(slots) || allSlots.size > 0) continue;
      this.#allSlots.delete(queue);
      this.#occupied.delete(queue);
    }
  }

  markNonEmpty(queue: string): void {
    if (this.#allSlots.has(queue)) this.#occupied.add(queue);
  }

  async dispatch(round: JobBatch): Promise<void> {
    const fresh = new Map<string, BatchJob[]>();
    for (const entry of round.touched) {
      for (const queue of round.queuesOf(entry)) fresh.get(queue)?.push(entry) ?? fresh.set(queue, [entry]);
    }
    const plan = new OfferPlan(round);
    for (const queue of new Set([...this.#occupied, ...fresh.keys()])) {
      const allSlots = this.#hungrySeats(queue).filter((slots) => plan.room(slots) > 0);
      if (allSlots.length === 0) continue;
      for (const { worker } of this.#allSlots.get(queue) ?? []) {
        if (this.#draining.get(worker) === queue) this.#draining.delete(worker);
      }
      const room = Math.min(
        MAX_OFFERS_PER_QUEUE,
        allSlots.reduce((sum, slots) => sum + plan.room(slots), 0),
      );
      const stored = this.#occupied.delete(queue) ? round.addLocked(await round.tx.queues.lockFirst(queue, room)) : [];
      // New jobs come into question only if none that came earlier is left in the store.
      const candidates = stored.length === room ? stored : [...stored, ...(fresh.get(queue) ?? [])];
      this.#assign(round, plan, queue, candidates, allSlots);
      if (stored.length === room || stored.some(({ record }) => record.state.name === "queued"))
        this.markNonEmpty(queue);
    }
  }

  #assign(round: JobBatch, plan: OfferPlan, queue: string, candidates: BatchJob[], allSlots: RunnerSlots[]): void {
    for (const entry of candidates) {
      const { record } = entry;
      if (record.expiresAt <= round.tx.now) round.apply(entry, { type: "tick", keepClaims: true });
      if (entry.record.state.name !== "queued") continue;
      const slots = plan.choose(
        entry,
        allSlots,
        ({ worker, runner, lender }) =>
          (Boolean(lender) || !this.#draining.has(worker)) && !record.declinedBy.includes(runner.id),
      );
      if (!slots) continue;
      if (!slots.lender && mustRunAlone(record) && plan.load(slots.worker) > 0) {
        this.#draining.set(slots.worker, queue);
        // The wait ends at the queue's next turn, which must come even if the job is taken from another queue.
        this.markNonEmpty(queue);
      } else plan.offer(slots, entry);
    }
  }

  /** A lent slot is open whatever else its worker waits for, since its lender cannot end without it. */
  #hungrySeats(queue: string): RunnerSlots[] {
    return [...(this.#allSlots.get(queue) ?? [])].filter(
      ({ free, worker, lender }) =>
        free > 0 && (lender || (worker.available && (this.#draining.get(worker) ?? queue) === queue)),
    );
  }
}

function queuesOf({ runner, lender }: RunnerSlots): string[] {
  return [runner.queue, runner.id].map((queue) => (lender ? descendantQueue(queue, lender) : queue));
}
