export { type Network, type NetworkOptions, startNetwork } from "./network.js";
export type { PlayBank, PlayFaults, PlayPayment } from "./play-wallet/index.js";
export { type Outcome, type RunOptions, runRunner } from "./run-runner.js";
