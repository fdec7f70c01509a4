import { randomUUID } from "node:crypto";
import type { BatchJob, JobBatch } from "./job-batch.js";
import type { NodeProcess, RunnerSlots } from "./runner-slots.js";
import { mustRunAlone } from "./transitions.js";

const BATCH = 32;

/** The offers of one round. They count against seats and workers from now, but reach them only with the commit. */
export class OfferPlan {
  readonly #round: JobBatch;
  readonly #offers = new Map<RunnerSlots | NodeProcess, number>();
  readonly #alone = new Set<NodeProcess>();
  #last?: RunnerSlots;

  constructor(round: JobBatch) {
    this.#round = round;
  }

  room(slots: RunnerSlots): number {
    return this.#alone.has(slots.worker) ? 0 : slots.free - (this.#offers.get(slots) ?? 0);
  }

  load(worker: NodeProcess): number {
    return worker.load + (this.#offers.get(worker) ?? 0);
  }

  /**
   * The seat of the least loaded worker, and of those the one that has waited longest. But a message costs more than
   * a quick job does, so a quick runner that has been chosen gets the next jobs too.
   */
  choose(
    { record }: BatchJob,
    allSlots: RunnerSlots[],
    fits: (slots: RunnerSlots) => boolean,
  ): RunnerSlots | undefined {
    const open = (slots: RunnerSlots): boolean => this.room(slots) > 0 && fits(slots);
    const last = mustRunAlone(record) ? undefined : this.#last;
    if (last?.worker.isQuick(last.runner) && this.load(last.worker) < BATCH && allSlots.includes(last) && open(last))
      return last;
    let best: RunnerSlots | undefined;
    for (const slots of allSlots) {
      const lead = best ? this.load(best.worker) - this.load(slots.worker) || best.offeredAt - slots.offeredAt : 1;
      if (lead > 0 && open(slots)) best = slots;
    }
    return best;
  }

  offer(slots: RunnerSlots, entry: BatchJob): void {
    const { worker, runner, timeout } = slots;
    const token = randomUUID();
    this.#last = slots;
    this.#round.apply(entry, {
      type: "offer",
      claim: { token, worker: worker.id, node: runner.node, runner: runner.name, timeout },
    });
    for (const key of [slots, worker]) this.#offers.set(key, (this.#offers.get(key) ?? 0) + 1);
    if (mustRunAlone(entry.record)) this.#alone.add(worker);
    const offer = { token, job: this.#round.requestOf(entry).job, record: entry.record };
    this.#round.tx.afterCommit(() => {
      slots.free--;
      slots.offeredAt = this.#round.tx.now;
      worker.offer(slots, offer);
    });
  }
}
