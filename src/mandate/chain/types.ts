import type { Clock } from "../../base/clock.js";
import type { Environment } from "../../base/settings/environment.js";

/** A `0x` address on an EVM chain. */
export type EvmAddress = `0x${string}`;

/** A proposal's id: a poll's event id over Lightning, or a number from 1 on a chain. */
export type ProposalId = string | number | bigint;

/** Picks a type by whether the option that selects the chain venue is given. */
export type ByVenue<Option, OnChain, OverLightning> = Option extends string ? OnChain : OverLightning;

/**
 * Where the contracts are. Each option falls back to its setting, and none has a default endpoint.
 *
 * @example
 * ```ts
 * import { type ChainConfig } from "openagents-node/agent";
 *
 * const config: ChainConfig = { rpcUrl: "http://127.0.0.1:8545", networkPassphrase: "eip155:31337", govVaultId: "0x…" };
 * ```
 */
export interface ChainConfig {
  /** The chain's JSON-RPC endpoint. By default, CHAIN_RPC_URL. */
  rpcUrl?: string;
  /** The chain, as `eip155:<id>`. It is checked against the endpoint. By default, CHAIN_NETWORK. */
  networkPassphrase?: string;
  /** The address of the `GovVault`. By default, the policy's vault or CHAIN_GOV_VAULT. */
  govVaultId?: string;
  /** The address of the `AgentPolicy`. By default, the vault's policy. */
  agentPolicyId?: string;
  /** The address of the `SwapVenue`. By default, the one that the proposal names. */
  swapVenueId?: string;
  /** The key that signs transactions, in hex. */
  sessionSecretKey?: string;
  /** How many blocks, its own included, make a verdict or a swap final. By default 3, and 1 on the local chain 31337. */
  confirmations?: number;
  /** The most that one transaction may cost in gas, in ETH. The default is 0.02. */
  maxFee?: number;
  /** The settings. By default, the environment's and those in `.env`. */
  env?: Environment;
  /** @internal */
  clock?: Clock;
}

/** The one swap that a proposal on a chain allows. Amounts are in the tokens' smallest units. */
export interface SwapAction {
  /** The `SwapVenue` to swap through. */
  venue: EvmAddress;
  /** The token to sell. */
  assetIn: EvmAddress;
  /** The token to buy. */
  assetOut: EvmAddress;
  /** The most of `assetIn` to spend, on data and the swap together. */
  cap: bigint;
  /** The floor on the rate: the least of `assetOut` to accept for 10¹⁸ of `assetIn`. */
  minRate: bigint;
  /** The time from which nothing more is spent, in milliseconds since the epoch. */
  deadline: number;
  /** The address that may be paid for data by x402. */
  dataSeller: EvmAddress;
  /** The most of `assetIn` that data may cost. */
  dataCap: bigint;
  /** The decimals of `assetIn`. */
  decimalsIn: number;
  /** The decimals of `assetOut`. */
  decimalsOut: number;
}

/** What a proposal on a chain asks for. Amounts are decimal texts in whole tokens, such as "1.5". */
export interface SwapTerms {
  /** The address of the token to sell. */
  assetIn: string;
  /** The address of the token to buy. */
  assetOut: string;
  /** The most of `assetIn` to spend, data included. */
  cap: string;
  /** The least of `assetOut` to accept for one `assetIn`. */
  floor: string;
  /** The address that may be paid for data, and the most of `assetIn` that it may get. */
  data?: { seller: string; cap: string };
  /** Whether ballots are encrypted until the vote ends. */
  sealed?: boolean;
  /** When the vote ends, in milliseconds since the epoch. */
  endsAt: number;
  /** The time from which nothing more is spent, in milliseconds since the epoch. */
  deadline: number;
}

/** A proposal on a chain, with its vote and what it has spent. */
export interface SwapProposal {
  /** Its number. */
  id: bigint;
  /** What it allows. */
  action: SwapAction;
  /** `open` until someone closes the vote. */
  status: "open" | "approved" | "rejected";
  /** Whether ballots are encrypted until the vote ends. */
  sealed: boolean;
  /** When the vote ends, in milliseconds since the epoch. */
  endsAt: number;
  /** How many have voted. */
  cast: number;
  /** The votes in favour that are counted so far. */
  yes: number;
  /** The votes against that are counted so far. */
  no: number;
  /** The block in which the vote was closed, or 0. */
  closedIn: bigint;
  /** The block of the swap, or 0. */
  executedIn: bigint;
  /** How much of the cap is used, by data and the swap. */
  spent: bigint;
  /** What the treasury received. */
  amountOut: bigint;
}

/** A swap that was made on a chain. */
export interface SwapResult {
  /** The hash of the swap's transaction. */
  txHash: string;
  /** How much of the cap was used, by data and the swap. */
  spent: bigint;
  /** What the treasury received. */
  amountOut: bigint;
}

/** Who controls the contracts that `deployContracts` creates. All but `quorum` are addresses. */
export interface ContractParties {
  /** Who may vote. */
  voters: string[];
  /** How many must vote yes. By default, more than half. */
  quorum?: number;
  /** The agent's session key. */
  session: string;
  /** Who receives the output of swaps. */
  treasury: string;
  /** A Uniswap v2 router. */
  router: string;
}

/** The addresses of deployed contracts, under the names of the agent's options. */
export type ContractIds = Required<Pick<ChainConfig, "govVaultId" | "agentPolicyId" | "swapVenueId">>;
