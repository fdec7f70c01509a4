import { randomUUID } from "node:crypto";
import type { BatchJob, JobBatch } from "./job-batch.js";
import { type NodeProcess, type RunnerSlots, roomIn } from "./runner-slots.js";
import { mustRunAlone } from "./transitions.js";

/** A quick runner gets consecutive jobs until its node process has this many. */
const MAX_QUICK_LOAD = 32;

/**
 * The offers made in one batch. They use up free slots at once for planning, but reach the nodes only after the commit.
 */
export class OfferPlan {
  readonly #batch: JobBatch;
  readonly #offers = new Map<RunnerSlots | NodeProcess, number>();
  /** The node processes that have been offered a job that must run alone. */
  readonly #alone = new Set<NodeProcess>();
  #last?: RunnerSlots;

  constructor(batch: JobBatch) {
    this.#batch = batch;
  }

  /** How many more jobs these slots can be offered in this batch. */
  remaining(slots: RunnerSlots): number {
    return this.#alone.has(slots.worker) ? 0 : roomIn(slots) - (this.#offers.get(slots) ?? 0);
  }

  load(worker: NodeProcess): number {
    return worker.load + (this.#offers.get(worker) ?? 0);
  }

  /**
   * Picks the slots of the least loaded node process, and among equals those that have waited longest for an offer. As
   * an exception, a quick runner that was just picked gets the next jobs too, since one message with many offers is
   * cheaper than running such jobs in parallel.
   */
  choose(
    { record }: BatchJob,
    candidates: RunnerSlots[],
    fits: (slots: RunnerSlots) => boolean,
  ): RunnerSlots | undefined {
    const open = (slots: RunnerSlots): boolean => this.remaining(slots) > 0 && fits(slots);
    const last = mustRunAlone(record) ? undefined : this.#last;
    if (
      last?.worker.isQuick(last.runner) &&
      this.load(last.worker) < MAX_QUICK_LOAD &&
      this.remaining(last) > last.prefetch &&
      candidates.includes(last) &&
      open(last)
    )
      return last;
    let best: RunnerSlots | undefined;
    for (const slots of candidates) {
      const advantage = best ? this.load(best.worker) - this.load(slots.worker) || best.offeredAt - slots.offeredAt : 1;
      if (advantage > 0 && open(slots)) best = slots;
    }
    return best;
  }

  offer(slots: RunnerSlots, entry: BatchJob): void {
    const { worker, runner, timeout, quoting } = slots;
    const token = randomUUID();
    this.#last = slots;
    this.#batch.apply(entry, {
      type: "offer",
      claim: { token, worker: worker.id, node: runner.node, runner: runner.name, timeout, quoting },
    });
    for (const key of [slots, worker]) this.#offers.set(key, (this.#offers.get(key) ?? 0) + 1);
    if (mustRunAlone(entry.record)) this.#alone.add(worker);
    const offer = { token, job: this.#batch.requestOf(entry).job, record: entry.record };
    this.#batch.tx.afterCommit(() => {
      slots.free--;
      slots.offeredAt = this.#batch.tx.now;
      worker.offer(slots, offer);
    });
  }
}
