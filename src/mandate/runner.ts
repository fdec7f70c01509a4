import type { LanguageModel } from "ai";
import { SetupError } from "../base/errors.js";
import { readEnvironment } from "../base/settings/environment.js";
import { modelSettings } from "../base/settings/model.js";
import { endpointModel } from "../model/chat-model.js";
import { collect, receiptOf } from "./buying.js";
import type { ByVenue, ChainConfig, ProposalId, SwapResult } from "./chain/types.js";
import { type ChainAgentDeps, ChainRun } from "./chain-run.js";
import { DataClient } from "./data-client.js";
import { PolicyError } from "./errors.js";
import { Executor, type Swap } from "./executor.js";
import { type AgentLog, LogBus } from "./log-bus.js";
import { fetchReport, type MandateReceipt } from "./order.js";
import { type ActionPlan, DeterministicPlanner, GeminiPlanner, ModelPlanner, type Planner } from "./planners.js";
import type { MandateRunOptions } from "./proposal.js";
import type { Purchase } from "./purchase.js";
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
export interface AgentRunnerConfig extends SessionConfig, ChainConfig {
  /** The one endpoint to buy data from, which the mandate must name. By default, all of its sellers. On a chain, an x402 endpoint. */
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
  executor?(session: MandateSession): {
    executeSwap(
      plan: ActionPlan,
      spec: Purchase,
      cap: number,
      proposalId: string,
      options?: MandateRunOptions,
    ): Promise<Swap>;
  };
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
export class AgentRunner<Vault extends string | undefined = undefined> {
  /** The public session key. Over Lightning, use it as a proposal's `agent`. */
  readonly pubkey: string;
  /** The log lines of all its runs. */
  readonly logs = new LogBus();
  readonly #deps: AgentDeps;
  readonly #venue: SessionFactory | ChainRun;
  readonly #dataClient: DataClient;
  readonly #planner: DeterministicPlanner | ModelPlanner;
  readonly #executor: Executor;

  /** With `govVaultId`, it swaps on a chain. Without, it buys a job over Lightning. */
  constructor(
    config?: AgentRunnerConfig & { govVaultId?: Vault },
    deps?: ByVenue<NoInfer<Vault>, ChainAgentDeps, AgentDeps>,
  );
  constructor({ env = readEnvironment(), ...given }: AgentRunnerConfig = {}, deps: AgentDeps | ChainAgentDeps = {}) {
    if (given.govVaultId === undefined && (given.agentPolicyId ?? given.swapVenueId))
      throw new SetupError("govVaultId is not set. A swap on a chain needs the address of its GovVault.");
    const config = { ...given, env };
    const { premiumDataUrl: url, sessionSecretKey: signerSecret, networkPassphrase: network } = config;
    this.#deps = deps as AgentDeps;
    this.#dataClient = new DataClient({ ...config, url, signerSecret, network });
    this.#planner = plannerOf({ ...config, model: config.model ?? endpointModel(env) });
    this.#executor = new Executor(config);
    this.#venue =
      config.govVaultId === undefined
        ? new SessionFactory(config)
        : new ChainRun(config, {
            dataClient: () => this.#dataClient,
            planner: () => this.#planner,
            executor: () => this.#executor,
            ...(deps as ChainAgentDeps),
          });
    this.pubkey = this.#venue.identity.pubkey;
  }

  /**
   * Waits for the vote, buys data, plans, and buys the job or makes the swap. Rejects with a PolicyError if the mandate
   * does not allow that.
   */
  run(
    proposalId: ProposalId,
    onLog?: (log: AgentLog) => void,
    signal?: AbortSignal,
  ): Promise<ByVenue<Vault, SwapResult, RunResult>>;
  run(proposalId: ProposalId, onLog?: (log: AgentLog) => void, signal?: AbortSignal): Promise<SwapResult | RunResult> {
    const emit = (line: AgentLog): void => {
      this.logs.emit(line);
      onLog?.(line);
    };
    const options = { onLog: emit, signal };
    const venue = this.#venue;
    if (venue instanceof ChainRun) return venue.run(proposalId, options);
    return venue.withSession(String(proposalId), options, (session) =>
      this.#runPhases(session, new Watcher(venue.pollsOptions), options),
    );
  }

  async #runPhases(session: MandateSession, watcher: Watcher, options: MandateRunOptions): Promise<RunResult> {
    const { mandate, signal, say } = session.deps;
    const { id, job } = mandate;
    const deps = this.#deps;
    await (deps.watcher?.(session) ?? watcher).waitForApproval(id, options).catch(async (error: unknown) => {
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
    const planner: Planner = deps.planner?.(session) ?? this.#planner;
    const plan = await planner.plan(job, left, market, { onDelta, signal });
    say("plan", `Pay at most ${plan.amountIn} msats, with a minOut of ${plan.minOut}. ${plan.reasoning}`);

    const executor: ReturnType<Required<AgentDeps>["executor"]> = deps.executor?.(session) ?? this.#executor;
    const swap = await executor.executeSwap(plan, job, left, id, options);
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

function plannerOf({
  useDeterministicPlanner,
  geminiApiKey,
  model,
  env = {},
}: AgentRunnerConfig): DeterministicPlanner | ModelPlanner {
  if (useDeterministicPlanner) return new DeterministicPlanner();
  if (geminiApiKey) return new GeminiPlanner({ apiKey: geminiApiKey });
  return model ? new ModelPlanner(model, { maxTokens: modelSettings(env)?.maxTokens }) : new DeterministicPlanner();
}
