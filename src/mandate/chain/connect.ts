import { SetupError } from "../../base/errors.js";
import type { ChainConfig, ContractIds, ContractParties } from "./types.js";
import type { GovVault } from "./vault.js";

/** @internal Loads the chain venue, whose libraries are optional. */
export async function loadChain(): Promise<typeof import("./index.js")> {
  await import("viem").catch((cause) => {
    throw new SetupError("A mandate on a chain needs the package viem. Run `npm install viem`.", { cause });
  });
  return import("./index.js");
}

/**
 * Connects to a `GovVault` on a chain, to propose, vote and close with the key in `sessionSecretKey`.
 *
 * @example
 * ```ts
 * import { connectVault } from "openagents-node/agent";
 *
 * const vault = await connectVault({ rpcUrl: "http://127.0.0.1:8545", govVaultId: "0x…" });
 * console.log(await vault.read(1));
 * ```
 */
export async function connectVault(config: ChainConfig = {}): Promise<GovVault> {
  return (await loadChain()).GovVault.connect(config);
}

/**
 * Deploys a `GovVault`, an `AgentPolicy` and a `SwapVenue`. The key in `sessionSecretKey` becomes the policy's owner.
 *
 * @example
 * ```ts
 * import { type ChainConfig, deployContracts } from "openagents-node/agent";
 *
 * declare const owner: ChainConfig;
 * const ids = await deployContracts(owner, { voters: ["0x…"], session: "0x…", treasury: "0x…", router: "0x…" });
 * ```
 */
export async function deployContracts(config: ChainConfig, parties: ContractParties): Promise<ContractIds> {
  return (await loadChain()).deploy(config, parties);
}
