import type { LanguageModel } from "ai";
import { readEnvironment } from "../base/settings/environment.js";
import { endpointModel } from "../model/chat-model.js";
import { collect, receiptOf } from "./buying.js";
import { DataClient } from "./data-client.js";
import { PolicyError } from "./errors.js";
import { Executor, type Swap } from "./executor.js";
import { type AgentLog, LogBus } from "./log-bus.js";
import { fetchReport, type MandateReceipt } from "./order.js";
import { DeterministicPlanner, GeminiPlanner, ModelPlanner, type Planner } from "./planners.js";
import type { MandateRunOptions } from "./proposal.js";
import type { MandateSession } from "./session.js";
import { type SessionConfig, SessionFactory } from "./session-factory.js";
import { Watcher } from "./watcher.js";

/**
 * The options of `new AgentRunner`.
 *
 * @example
 * ```ts
 * import { AgentRunner } from "openagents-node/agent";
 *
 * const runner = new AgentRunner({ relays: ["wss://relay.example.com"], useDeterministicPlanner: true });
 * ```
 */
export interface AgentRunnerConfig extends SessionConfig {
  /** The one endpoint to buy data from, which the mandate must name. By default, all of its sellers. */
  premiumDataUrl?: string;
  /** The planner's model. By default, the endpoint in MODEL_URL. With no model, the planner is deterministic. */
  model?: LanguageModel;
  /** Plans with Gemini, in place of `model`. */
  geminiApiKey?: string;
  /** Plans without a model, even if one is set. */
  useDeterministicPlanner?: boolean;
}

/**
 * Replacements for the parts of a run. Each function is called at most once per run.
 *
 * @example
 * ```ts
 * import { AgentRunner, DeterministicPlanner } from "openagents-node/agent";
 *
 * const runner = new AgentRunner({}, { planner: () => new DeterministicPlanner({ slippageBps: 0 }) });
 * ```
 */
export interface AgentDeps {
  /** Replaces the `Watcher`. */
  watcher?(session: MandateSession): {
    waitForApproval(proposalId: string, options: MandateRunOptions): Promise<unknown>;
  };
  /** Replaces the `DataClient`. */
  dataClient?(session: MandateSession): Pick<DataClient, "fetchMarket">;
  /** Replaces the planner. */
  planner?(session: MandateSession): Planner;
  /** Replaces the `Executor`. */
  executor?(session: MandateSession): Pick<Executor, "executeSwap">;
}

/** What a run bought, and what it cost. */
export interface RunResult extends Swap {
  /** What the mandate has paid in all, in millisats with fees. */
  spent: number;
  /**
   * Whether the result has fewer bytes than the plan's `minOut`. That happens only to a job that is paid first.
   */
  short: boolean;
}

/**
 * Buys a mandate's job once the vote approves it. It keeps no state: an interrupted run can be repeated, and nothing is
 * paid twice.
 *
 * @example
 * ```ts
 * import { AgentRunner } from "openagents-node/agent";
 *
 * declare const proposalId: string;
 * const runner = new AgentRunner({ relays: ["wss://relay.example.com"] });
 * const { content, spent } = await runner.run(proposalId, ({ phase, message }) => console.log(phase, message));
 * ```
 */
export class AgentRunner {
  /** The public session key. Use it as a proposal's `agent`. */
  readonly pubkey: string;
  /** The log lines of all its runs. */
  readonly logs = new LogBus();
  readonly #deps: AgentDeps;
  readonly #sessions: SessionFactory;
  readonly #watcher: Watcher;
  readonly #dataClient: DataClient;
  readonly #planner: Planner;
  readonly #executor: Executor;

  constructor({ env = readEnvironment(), ...given }: AgentRunnerConfig = {}, deps: AgentDeps = {}) {
    const config = { ...given, env };
    this.#deps = deps;
    this.#sessions = new SessionFactory(config);
    this.pubkey = this.#sessions.identity.pubkey;
    this.#watcher = new Watcher(this.#sessions.pollsOptions);
    this.#dataClient = new DataClient({ ...config, url: config.premiumDataUrl, signerSecret: config.sessionSecretKey });
    this.#planner = plannerOf({ ...config, model: config.model ?? endpointModel(env) });
    this.#executor = new Executor(config);
  }

  /**
   * Waits for the vote, buys data, plans, and buys the job. Rejects with a PolicyError if the mandate does not allow
   * the purchase.
   */
  run(proposalId: string, onLog?: (log: AgentLog) => void, signal?: AbortSignal): Promise<RunResult> {
    const emit = (line: AgentLog): void => {
      this.logs.emit(line);
      onLog?.(line);
    };
    const options = { onLog: emit, signal };
    return this.#sessions.withSession(proposalId, options, (session) => this.#runPhases(session, options));
  }

  async #runPhases(session: MandateSession, options: MandateRunOptions): Promise<RunResult> {
    const { mandate, signal, say } = session.deps;
    const { id, job } = mandate;
    const deps = this.#deps;
    await (deps.watcher?.(session) ?? this.#watcher).waitForApproval(id, options).catch(async (error: unknown) => {
      // Ballots may have been deleted from the relays since the close. The policy's verdict is the one that holds.
      const report = error instanceof PolicyError ? await fetchReport(session.deps.policyUrl, id) : undefined;
      if (report?.tally.status !== "approved") throw error;
      say("reveal", "The policy counted it as approved when it closed.");
    });

    const paid = await receiptOf(session, job.provider);
    if (paid) return resume(session, paid);
    const market = await (deps.dataClient?.(session) ?? this.#dataClient).fetchMarket(id, options);

    const { left, receipts } = await session.statement();
    // Another run may have paid for the job meanwhile.
    const paidMeanwhile = receipts.find(({ payee }) => payee === job.provider);
    if (paidMeanwhile) return resume(session, paidMeanwhile);
    say("plan", `${left} msats are left of the cap of ${mandate.cap}.`);
    const onDelta = (text: string): void => say("plan", text, true);
    const plan = await (deps.planner?.(session) ?? this.#planner).plan(job, left, market, { onDelta, signal });
    say("plan", `Pay at most ${plan.amountIn} msats, with a minOut of ${plan.minOut}. ${plan.reasoning}`);

    const swap = await (deps.executor?.(session) ?? this.#executor).executeSwap(plan, job, left, id, options);
    return conclude(session, swap, plan.minOut);
  }
}

async function resume(session: MandateSession, paid: MandateReceipt): Promise<RunResult> {
  const { mandate, say } = session.deps;
  say("submit", `The mandate is executed already, by payment ${paid.hash}. Collecting its result.`);
  const { job, content } = await collect(session, mandate.job, paid);
  return conclude(session, { txHash: paid.hash, job, content }, paid.minOut ?? 0);
}

async function conclude(session: MandateSession, { txHash, job, content }: Swap, minOut: number): Promise<RunResult> {
  const { spent } = await session.statement();
  const bytes = Buffer.byteLength(content);
  const short = bytes < minOut;
  session.deps.say(
    "submit",
    `The result has ${bytes} bytes${short ? ", fewer than planned" : ""}. Spent ${spent} msats.`,
  );
  return { txHash, job, content, spent, short };
}

function plannerOf({ useDeterministicPlanner, geminiApiKey, model }: AgentRunnerConfig): Planner {
  if (useDeterministicPlanner) return new DeterministicPlanner();
  if (geminiApiKey) return new GeminiPlanner({ apiKey: geminiApiKey });
  return model ? new ModelPlanner(model) : new DeterministicPlanner();
}
