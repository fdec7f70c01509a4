export type { AnyRunner } from "../node/runner/any-runner.js";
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
