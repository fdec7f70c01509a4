import { type Clock, systemClock } from "../base/clock.js";
import { type AgentLog, LogBus, type Phase } from "./log-bus.js";
import type { Mandate } from "./mandate.js";
import { Polls, type PollsOptions } from "./polls.js";

export interface MandateRunOptions {
  onLog?: (log: AgentLog) => void;
  signal?: AbortSignal;
}

/** A proposal that has been read, with the means to follow it and to tell of it. */
export interface Proposal {
  mandate: Mandate;
  polls: Polls;
  clock: Clock;
  signal: AbortSignal | undefined;
  say(phase: Phase, message: string, delta?: boolean): void;
}

/** Holds the connections to the relays for as long as the work takes. */
export async function withProposal<Result>(
  config: PollsOptions,
  proposalId: string,
  { onLog, signal }: MandateRunOptions,
  work: (proposal: Proposal) => Promise<Result>,
): Promise<Result> {
  const { clock = systemClock } = config;
  const lines = new LogBus();
  if (onLog) lines.subscribe(onLog);
  const polls = new Polls(config);
  try {
    const mandate = await polls.read(proposalId);
    const say: Proposal["say"] = (phase, message, delta) =>
      lines.emit({ phase, message, proposalId: mandate.id, at: clock.now(), delta });
    return await work({ mandate, polls, clock, signal, say });
  } finally {
    polls.close();
  }
}
