import { SetupError } from "../../base/errors.js";
import { quoteSlotOf } from "../../rpc/quote-slot.js";
import type { Want } from "../../rpc/stream.js";
import type { Dispatcher } from "../jobs/dispatcher.js";
import type { NodeProcess, RunnerSlots } from "../jobs/runner-slots.js";
import type { NodeHello } from "./hello.js";

/**
 * A session's slots in the dispatcher: a set for each runner, a single slot for each job that lends its own while it
 * waits for sub-jobs, and one for each busy runner that prices jobs.
 */
export class SessionSlots {
  readonly #dispatcher: Dispatcher;
  readonly #limit: number;
  readonly #own: Map<string, RunnerSlots>;
  readonly #lent = new Map<string, RunnerSlots>();
  #closed = false;

  constructor(worker: NodeProcess, { runners }: NodeHello, dispatcher: Dispatcher, limit: number) {
    this.#dispatcher = dispatcher;
    this.#limit = limit;
    this.#own = new Map(
      runners.map((one) => [one.runner.name, { ...one, worker, free: 0, prefetch: 0, offeredAt: 0 }]),
    );
  }

  of(runner: string): RunnerSlots {
    const slots = this.#own.get(runner);
    if (!slots) throw new SetupError(`The hello named no runner ${JSON.stringify(runner)}.`);
    return slots;
  }

  /** Lets the dispatcher start offering jobs. */
  open(): void {
    if (!this.#closed) for (const slots of this.#own.values()) this.#dispatcher.add(slots);
  }

  /** Applies a node's request for more offers. For a lender, a count of 0 takes the lent slot back. */
  want({ runner, count, lender, anySubJob, prefetch = 0 }: Want): void {
    const slots = this.of(runner);
    if (lender) {
      const use = lender === quoteSlotOf(runner) ? { quoting: true } : { lender, anySubJob };
      this.#lend(Object.assign({}, slots, use, { free: Math.min(count, 1), prefetch: 0 }), lender);
    } else {
      slots.free = Math.min(slots.free + count, this.#limit);
      slots.prefetch = Math.min(prefetch, this.#limit);
    }
  }

  close(): void {
    this.#closed = true;
    for (const slots of [...this.#own.values(), ...this.#lent.values()]) this.#dispatcher.remove(slots);
  }

  #lend(slots: RunnerSlots, lender: string): void {
    const earlier = this.#lent.get(lender);
    if (earlier) this.#dispatcher.remove(earlier);
    this.#lent.delete(lender);
    if (slots.free === 0 || this.#closed || this.#lent.size >= this.#limit) return;
    this.#lent.set(lender, slots);
    this.#dispatcher.add(slots);
  }
}
