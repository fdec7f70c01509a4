import type { Cancel } from "../base/clock.js";

export type Phase = "watch" | "reveal" | "data" | "plan" | "sign" | "submit";

/** One line of a run. A message may quote a model or a seller: show it as text. */
export interface AgentLog {
  phase: Phase;
  message: string;
  proposalId: string;
  at: number;
  /** It is a piece of a model's reasoning, and goes on from the one before. */
  delta?: boolean;
}

/** Hands each line to all who listen, as it happens. */
export class LogBus {
  readonly #listeners = new Set<(log: AgentLog) => void>();

  subscribe(listener: (log: AgentLog) => void): Cancel {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  emit(log: AgentLog): void {
    for (const listener of this.#listeners) {
      try {
        listener(log);
      } catch {
        // A viewer that has gone must not end a run between its payment and its result.
      }
    }
  }
}
