import { SetupError } from "../base/errors.js";
import { secretKey } from "../base/settings/formats.js";
import { Identity } from "../nostr/identity.js";
import { connectVault, loadChain } from "./chain/connect.js";
import type { ChainConfig, ProposalId, SwapAction, SwapProposal, SwapResult } from "./chain/types.js";
import type { DataClient } from "./data-client.js";
import { unlessRefusedAt } from "./errors.js";
import { logWriter } from "./log-bus.js";
import type { ActionPlan, Planner } from "./planners.js";
import type { MandateRunOptions } from "./proposal.js";
import { sessionKeyOf } from "./settings.js";

/** Replacements for the parts of a run on a chain. Each function is called at most once per run. */
export interface ChainAgentDeps {
  /** Replaces the `Watcher`. */
  watcher?(): { waitForApproval(proposalId: ProposalId, options: MandateRunOptions): Promise<unknown> };
  /** Replaces the reading of the proposal from the vault. */
  govReader?(): { read(proposalId: ProposalId): Promise<SwapProposal> };
  /** Replaces the `DataClient`. */
  dataClient?(): Pick<DataClient, "fetchMarket">;
  /** Replaces the planner. */
  planner?(): Planner<SwapAction, bigint>;
  /** Replaces the `Executor`. */
  executor?(): {
    executeSwap(
      plan: ActionPlan<bigint>,
      spec: SwapAction,
      cap: bigint,
      proposalId: ProposalId,
      options?: MandateRunOptions,
    ): Promise<SwapResult>;
  };
}

type ChainRunDeps = ChainAgentDeps & Required<Pick<ChainAgentDeps, "dataClient" | "planner" | "executor">>;

/** @internal The six phases on a chain. What has been done is read from the contracts, so a run can be repeated. */
export class ChainRun {
  readonly identity: Identity;
  readonly #config: ChainConfig;
  readonly #deps: ChainRunDeps;

  constructor(config: ChainConfig, deps: ChainRunDeps) {
    const sessionSecretKey = sessionKeyOf(config.sessionSecretKey, config.env);
    const key = secretKey.parse(sessionSecretKey.trim().replace(/^0x/i, ""));
    if (!key) throw new SetupError(`The session key must be ${secretKey.allowed}.`);
    this.identity = new Identity(key);
    this.#config = { ...config, sessionSecretKey };
    this.#deps = deps;
  }

  async run(id: ProposalId, options: MandateRunOptions): Promise<SwapResult> {
    const { waitForApproval, resultOf } = await loadChain();
    const vault = await connectVault(this.#config);
    const deps = this.#deps;
    const reader = deps.govReader?.() ?? vault;
    const say = logWriter(String(id), vault.chain.clock, options.onLog);
    const swap = async (): Promise<SwapResult | undefined> => {
      if ((await reader.read(id)).executedIn) return undefined;
      const market = await deps.dataClient().fetchMarket(id, options);
      const { action, spent, executedIn } = await reader.read(id);
      if (executedIn || spent >= action.cap) return undefined;
      const left = action.cap - spent;
      say("plan", `${left} is left of the cap of ${action.cap}.`);
      const onDelta = (text: string): void => say("plan", text, true);
      const plan = await deps.planner().plan(action, left, market, { onDelta, signal: options.signal });
      say("plan", `Sell ${plan.amountIn}, with a minOut of ${plan.minOut}. ${plan.reasoning}`);
      return deps.executor().executeSwap(plan, action, left, id, options);
    };
    await (deps.watcher ? deps.watcher().waitForApproval(id, options) : waitForApproval(vault, id, options));
    // Another run may have made the swap, before this one or meanwhile.
    const result = (await swap().catch(unlessRefusedAt("executed"))) ?? (await resultOf(vault, id, options));
    say("submit", `Transaction ${result.txHash} has brought the treasury ${result.amountOut}. Spent ${result.spent}.`);
    return result;
  }
}
