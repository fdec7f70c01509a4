import type { Cancel, Clock } from "../base/clock.js";

/** A phase of a run, listed in order. */
export type Phase = "watch" | "reveal" | "data" | "plan" | "sign" | "submit";

/** One line of a run's log. A message may quote a model or a seller, so show it as plain text. */
export interface AgentLog {
  /** The phase that the run is in. */
  phase: Phase;
  /** What happened. */
  message: string;
  /** The mandate that is being run. */
  proposalId: string;
  /** When it happened, in milliseconds since the epoch. */
  at: number;
  /** Set if the message is a fragment of a model's streamed output, which continues the previous line. */
  delta?: boolean;
}

/**
 * Passes each log line to all subscribers as it happens.
 *
 * @example
 * ```ts
 * import { AgentRunner } from "openagents-node/agent";
 *
 * const runner = new AgentRunner();
 * const unsubscribe = runner.logs.subscribe(({ phase, message }) => console.log(phase, message));
 * ```
 */
export class LogBus {
  readonly #listeners = new Set<(log: AgentLog) => void>();

  /** Adds a listener. Returns a function that removes it. */
  subscribe(listener: (log: AgentLog) => void): Cancel {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Calls every listener, and ignores their errors. */
  emit(log: AgentLog): void {
    for (const listener of this.#listeners) {
      try {
        listener(log);
      } catch {
        // A failing listener must not end a run between its payment and its result.
      }
    }
  }
}

export type LogWriter = (phase: Phase, message: string, delta?: boolean) => void;

/** Returns a function that passes the lines of one proposal's log to a listener. */
export function logWriter(proposalId: string, clock: Clock, onLog?: (log: AgentLog) => void): LogWriter {
  const lines = new LogBus();
  if (onLog) lines.subscribe(onLog);
  return (phase, message, delta) => lines.emit({ phase, message, proposalId, at: clock.now(), delta });
}
