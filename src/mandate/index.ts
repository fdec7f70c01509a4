export { connectVault, deployContracts } from "./chain/connect.js";
export type {
  ByVenue,
  ChainConfig,
  ContractIds,
  ContractParties,
  EvmAddress,
  ProposalId,
  SwapAction,
  SwapProposal,
  SwapResult,
  SwapTerms,
} from "./chain/types.js";
export type { GovVault } from "./chain/vault.js";
export type { ChainAgentDeps } from "./chain-run.js";
export { DataClient, type DataClientConfig } from "./data-client.js";
export { MandateError, PolicyError, type PolicyGate } from "./errors.js";
export { Executor, type Swap } from "./executor.js";
export { type AgentLog, LogBus, type Phase } from "./log-bus.js";
export type { Mandate, MandateTerms } from "./mandate.js";
export type { MarketData } from "./market.js";
export {
  type ActionPlan,
  DeterministicPlanner,
  GeminiPlanner,
  ModelPlanner,
  type Planner,
  type PlanOptions,
} from "./planners.js";
export { AgentPolicy } from "./policy.js";
export { type RunningPolicy, type StartPolicyOptions, startPolicy } from "./policy-server.js";
export { type Choice, Polls, type PollsOptions, type VoteCount } from "./polls.js";
export type { MandateRunOptions } from "./proposal.js";
export { type Purchase, type PurchaseTerms, purchaseOf, type Seller } from "./purchase.js";
export { type AgentDeps, AgentRunner, type AgentRunnerConfig, type RunResult } from "./runner.js";
export type { MandateSession } from "./session.js";
export type { SessionConfig } from "./session-factory.js";
export { Watcher } from "./watcher.js";
