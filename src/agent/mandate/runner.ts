import type { LanguageModel } from "ai";
import { AddressGuard } from "../../base/address-guard.js";
import { systemClock } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { guardedFetch } from "../../base/guarded-fetch.js";
import { readEnvironment } from "../../base/settings/environment.js";
import { Identity } from "../../nostr/identity.js";
import { endpointModel } from "../model.js";
import { agentSettings } from "../options.js";
import { collect, type Delivery, receiptOf } from "./buying.js";
import { DataClient } from "./data-client.js";
import { Executor } from "./executor.js";
import { type AgentLog, LogBus, type Phase } from "./log-bus.js";
import type { Receipt } from "./order.js";
import { DeterministicPlanner, GeminiPlanner, ModelPlanner, type Planner } from "./planners.js";
import { Polls, type PollsOptions } from "./polls.js";
import { Session } from "./session.js";
import { policyUrlOf } from "./settings.js";
import { Watcher } from "./watcher.js";

export interface AgentRunnerConfig extends PollsOptions {
  /** Hex or an nsec. By default AGENT_SECRET_KEY, or else the agent's key in DATA_DIR. */
  sessionSecretKey?: string;
  /** By default POLICY_URL, or else port 5068 on loopback. */
  policyUrl?: string;
  /** The planner's. By default the endpoint in MODEL_URL; with none, the planner is the deterministic one. */
  model?: LanguageModel;
  geminiApiKey?: string;
  useDeterministicPlanner?: boolean;
  /** Decides which sellers' URLs may be fetched. By default, public ones. */
  guard?: AddressGuard;
}

/** Stand-ins for the parts of a run. */
export interface AgentDeps {
  watcher?(session: Session): Pick<Watcher, "waitForApproval">;
  dataClient?(session: Session): Pick<DataClient, "fetchMarket">;
  planner?(session: Session): Planner;
  executor?(session: Session): Pick<Executor, "executeSwap">;
}

export interface RunResult {
  /** The hash of the job's payment. A job that was free has none. */
  txHash: string | undefined;
  /** The id of the job's request. */
  job: string;
  content: string;
  /** What the mandate has paid in all, in millisats with fees. */
  spent: number;
  /** The result has fewer bytes than the plan's `minOut`. Lightning cannot take a payment back. */
  short: boolean;
}

/** Buys the job of a mandate, once a vote allows it. It keeps no state, so a run that was cut short can be run again. */
export class AgentRunner {
  /** The session key, for a proposal's `agent`. */
  readonly pubkey: string;
  /** The lines of all its runs. */
  readonly logs = new LogBus();
  readonly #config: AgentRunnerConfig;
  readonly #deps: AgentDeps;
  readonly #identity: Identity;
  readonly #policyUrl: string;
  readonly #planner: Planner;
  readonly #fetch: typeof fetch;

  constructor(config: AgentRunnerConfig = {}, deps: AgentDeps = {}) {
    const { env = readEnvironment(), sessionSecretKey, policyUrl = env.POLICY_URL } = config;
    this.#policyUrl = policyUrlOf({ ...env, POLICY_URL: policyUrl });
    const relays = config.relays && [...config.relays];
    this.#identity = new Identity(agentSettings({ env, relays, privateKey: sessionSecretKey }).privateKey);
    this.pubkey = this.#identity.pubkey;
    this.#config = { ...config, env };
    this.#deps = deps;
    this.#planner = plannerOf({ ...config, model: config.model ?? endpointModel(env) });
    this.#fetch = guardedFetch(config.guard ?? new AddressGuard());
  }

  /** Rejects with a PolicyError if the mandate does not allow the purchase. */
  async run(proposalId: string, onLog?: (log: AgentLog) => void, signal?: AbortSignal): Promise<RunResult> {
    const { clock = systemClock } = this.#config;
    const polls = new Polls(this.#config);
    try {
      const mandate = await polls.read(proposalId);
      if (mandate.agent !== this.pubkey) {
        throw new SetupError(`The mandate is for the agent ${mandate.agent}, and this one is ${this.pubkey}.`);
      }
      const lines = new LogBus();
      lines.subscribe((line) => this.logs.emit(line));
      if (onLog) lines.subscribe(onLog);
      const say = (phase: Phase, message: string, delta?: boolean): void =>
        lines.emit({ phase, message, proposalId: mandate.id, at: clock.now(), delta });
      const means = { identity: this.#identity, policyUrl: this.#policyUrl, fetch: this.#fetch };
      return await this.#drive(new Session({ ...means, mandate, polls, clock, signal, say }));
    } finally {
      polls.close();
    }
  }

  async #drive(session: Session): Promise<RunResult> {
    const { mandate, signal, say } = session.parts;
    const { job } = mandate;
    const deps = this.#deps;
    await (deps.watcher?.(session) ?? new Watcher(session)).waitForApproval();

    const paid = await receiptOf(session, job.provider);
    if (paid) return resume(session, paid);
    const market = await (deps.dataClient?.(session) ?? new DataClient(session)).fetchMarket();

    const { left, receipts } = await session.statement();
    // Another run may have got there meanwhile, and left nothing to plan with.
    const overtaken = receipts.find(({ payee }) => payee === job.provider);
    if (overtaken) return resume(session, overtaken);
    say("plan", `${left} msats are left of the cap of ${mandate.cap}.`);
    const onDelta = (text: string): void => say("plan", text, true);
    const plan = await (deps.planner?.(session) ?? this.#planner).plan(job, left, market, { onDelta, signal });
    say("plan", `Pay at most ${plan.amountIn} msats, with a minOut of ${plan.minOut}. ${plan.reasoning}`);

    const delivery = await (deps.executor?.(session) ?? new Executor(session)).executeSwap(plan, job, left);
    return conclude(session, delivery, plan.minOut);
  }
}

async function resume(session: Session, paid: Receipt): Promise<RunResult> {
  const { mandate, say } = session.parts;
  say("submit", `The mandate is executed already, by payment ${paid.hash}. Collecting its result.`);
  return conclude(session, await collect(session, mandate.job, paid), 0);
}

async function conclude(session: Session, { job, content, receipt }: Delivery, minOut: number): Promise<RunResult> {
  const { spent } = await session.statement();
  const bytes = Buffer.byteLength(content);
  const short = bytes < minOut;
  session.parts.say(
    "submit",
    `The result has ${bytes} bytes${short ? ", fewer than planned" : ""}. Spent ${spent} msats.`,
  );
  return { txHash: receipt?.hash, job, content, spent, short };
}

function plannerOf({ useDeterministicPlanner, geminiApiKey, model }: AgentRunnerConfig): Planner {
  if (useDeterministicPlanner) return new DeterministicPlanner();
  if (geminiApiKey) return new GeminiPlanner({ apiKey: geminiApiKey });
  return model ? new ModelPlanner(model) : new DeterministicPlanner();
}
