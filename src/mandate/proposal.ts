import { type Clock, systemClock } from "../base/clock.js";
import { type AgentLog, type LogWriter, logWriter } from "./log-bus.js";
import type { Mandate } from "./mandate.js";
import { Polls, type PollsOptions } from "./polls.js";

/**
 * The last argument of the methods of `Watcher`, `DataClient` and `Executor`.
 *
 * @example
 * ```ts
 * import { Watcher } from "openagents-node/agent";
 *
 * declare const proposalId: string;
 * await new Watcher().waitForApproval(proposalId, { onLog: ({ message }) => console.log(message) });
 * ```
 */
export interface MandateRunOptions {
  /** Receives each line of the log. */
  onLog?: (log: AgentLog) => void;
  /** Aborts the work. */
  signal?: AbortSignal;
}

/** @internal A proposal that has been read, with its open polls and a way to log progress. */
export interface Proposal {
  mandate: Mandate;
  polls: Polls;
  clock: Clock;
  signal: AbortSignal | undefined;
  say: LogWriter;
}

/** @internal Reads a proposal and runs the work. The connections to the relays are closed afterwards. */
export async function withProposal<Result>(
  config: PollsOptions,
  proposalId: string,
  { onLog, signal }: MandateRunOptions,
  work: (proposal: Proposal) => Promise<Result>,
): Promise<Result> {
  const { clock = systemClock } = config;
  const polls = new Polls(config);
  try {
    const mandate = await polls.read(proposalId);
    return await work({ mandate, polls, clock, signal, say: logWriter(mandate.id, clock, onLog) });
  } finally {
    polls.close();
  }
}
