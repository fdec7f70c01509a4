export type { AnyRunner } from "../node/runner/any-runner.js";
export { type AgentPeer, startPeer } from "./agent-peer.js";
export { startNetwork, type TestNetwork, type TestNetworkOptions } from "./network.js";
export {
  type PlayBank,
  type PlayConnectionOptions,
  type PlayFaults,
  type PlayPayment,
  type PlayRoute,
  WALLET_DIALECTS,
  type WalletDialect,
} from "./play-wallet/index.js";
export { type RunOutcome, type RunRunnerOptions, runRunner } from "./run-runner.js";
export { type ScriptedAnswer, type ScriptedModel, scriptedModel } from "./scripted-model.js";
