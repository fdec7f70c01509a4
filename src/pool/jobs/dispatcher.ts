import { QUOTE_SLOT } from "../../rpc/quote-slot.js";
import type { BatchJob, JobBatch } from "./job-batch.js";
import { OfferPlan } from "./offer-plan.js";
import { ANY_JOB, descendantQueue, type NodeProcess, type RunnerSlots, roomIn } from "./runner-slots.js";
import { mustRunAlone } from "./transitions.js";

const MAX_OFFERS_PER_QUEUE = 256;
const MANY_QUEUES = 4;

/** Decides which queued job is offered to which runner's slots. */
export class Dispatcher {
  /** The slots that take jobs from each queue. */
  readonly #slotsByQueue = new Map<string, Set<RunnerSlots>>();
  /** The queues that may have jobs in the store. A batch does not query the others. */
  readonly #nonEmpty = new Set<string>();
  /** Node processes that get no new jobs until they are idle, because a job in the given queue must run alone. */
  readonly #draining = new WeakMap<NodeProcess, string>();

  /** The queues from which some runner would take a job now. */
  get queuesWithFreeSlots(): string[] {
    return [...this.#slotsByQueue.keys()].filter((queue) => this.#freeSlots(queue).length > 0);
  }

  /** Whether a batch might be able to offer a stored job. */
  get hasWork(): boolean {
    return [...this.#nonEmpty].some((queue) => this.#freeSlots(queue).length > 0);
  }

  add(slots: RunnerSlots): void {
    for (const queue of queuesOf(slots)) {
      this.#slotsByQueue.set(queue, (this.#slotsByQueue.get(queue) ?? new Set()).add(slots));
      this.#nonEmpty.add(queue);
    }
  }

  remove(slots: RunnerSlots): void {
    for (const queue of queuesOf(slots)) {
      const queueSlots = this.#slotsByQueue.get(queue);
      if (!queueSlots?.delete(slots) || queueSlots.size > 0) continue;
      this.#slotsByQueue.delete(queue);
      this.#nonEmpty.delete(queue);
    }
  }

  markNonEmpty(queue: string): void {
    if (this.#slotsByQueue.has(queue)) this.#nonEmpty.add(queue);
  }

  /** Offers jobs to free slots: first those queued in the store, then those that this batch has queued. */
  async dispatch(batch: JobBatch): Promise<void> {
    const queuedNow = new Map<string, BatchJob[]>();
    for (const entry of batch.touched) {
      for (const queue of batch.queuesOf(entry)) queuedNow.get(queue)?.push(entry) ?? queuedNow.set(queue, [entry]);
    }
    await this.#dropEmptyQueues(batch);
    const plan = new OfferPlan(batch);
    for (const queue of new Set([...this.#nonEmpty, ...queuedNow.keys()])) {
      const queueSlots = this.#freeSlots(queue).filter((slots) => plan.remaining(slots) > 0);
      if (queueSlots.length === 0) continue;
      this.#stopDrainingFor(queue);
      const capacity = Math.min(
        MAX_OFFERS_PER_QUEUE,
        queueSlots.reduce((sum, slots) => sum + plan.remaining(slots), 0),
      );
      const stored = this.#nonEmpty.delete(queue)
        ? batch.addLocked(await batch.tx.queues.lockFirst(queue, capacity))
        : [];
      // To keep the order, this batch's jobs are considered only if no older one is left in the store.
      const candidates = stored.length === capacity ? stored : [...stored, ...(queuedNow.get(queue) ?? [])];
      this.#assign(batch, plan, queue, candidates, queueSlots);
      if (stored.length === capacity || stored.some(({ record }) => record.state.name === "queued"))
        this.markNonEmpty(queue);
    }
  }

  /** Each lent slot brings queues of its own, which are mostly empty. One query finds that out for all of them. */
  async #dropEmptyQueues({ tx }: JobBatch): Promise<void> {
    if (this.#nonEmpty.size < MANY_QUEUES) return;
    const queues = [...this.#nonEmpty];
    this.#nonEmpty.clear();
    for (const queue of await tx.queues.nonEmpty(queues)) this.markNonEmpty(queue);
    for (const queue of queues) if (!this.#nonEmpty.has(queue)) this.#stopDrainingFor(queue);
  }

  #stopDrainingFor(queue: string): void {
    for (const { worker } of this.#slotsByQueue.get(queue) ?? []) {
      if (this.#draining.get(worker) === queue) this.#draining.delete(worker);
    }
  }

  #assign(batch: JobBatch, plan: OfferPlan, queue: string, candidates: BatchJob[], queueSlots: RunnerSlots[]): void {
    for (const entry of candidates) {
      const { record } = entry;
      if (record.expiresAt <= batch.tx.now) batch.apply(entry, { type: "tick", keepClaims: true });
      if (entry.record.state.name !== "queued") continue;
      const slots = plan.choose(
        entry,
        queueSlots,
        ({ worker, runner, lender }) =>
          (Boolean(lender) || !this.#draining.has(worker)) && !record.declinedBy.includes(runner.id),
      );
      if (!slots) continue;
      if (!slots.lender && mustRunAlone(record) && plan.load(slots.worker) > 0) {
        this.#draining.set(slots.worker, queue);
        // Draining is reconsidered when this queue is next dispatched. Make sure that happens, even if the job is taken
        // from another queue meanwhile.
        this.markNonEmpty(queue);
      } else plan.offer(slots, entry);
    }
  }

  /**
   * A lent slot stays usable while its process is draining or unavailable, since the lender cannot finish without it.
   */
  #freeSlots(queue: string): RunnerSlots[] {
    return [...(this.#slotsByQueue.get(queue) ?? [])].filter(
      (slots) =>
        roomIn(slots) > 0 &&
        (slots.lender || (slots.worker.available && (this.#draining.get(slots.worker) ?? queue) === queue)),
    );
  }
}

function queuesOf({ runner, lender, anySubJob, quoting }: RunnerSlots): string[] {
  const queues = [runner.queue, runner.id];
  if (quoting) return queues.map((queue) => descendantQueue(queue, QUOTE_SLOT));
  if (!lender) return queues;
  return (anySubJob ? [lender, ANY_JOB] : [lender]).flatMap((id) => queues.map((queue) => descendantQueue(queue, id)));
}
