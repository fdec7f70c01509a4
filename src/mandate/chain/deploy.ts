import { encodeDeployData, encodeFunctionData, getAddress, type Hex } from "viem";
import { SetupError } from "../../base/errors.js";
import { majorityOf } from "../mandate.js";
import { addressOf, ChainConnection } from "./connection.js";
import { AGENT_POLICY, GOV_VAULT, SWAP_VENUE } from "./contracts/artifacts.js";
import type { ChainConfig, ContractIds, ContractParties, EvmAddress } from "./types.js";

export async function deploy(config: ChainConfig, parties: ContractParties): Promise<ContractIds> {
  const chain = await ChainConnection.open(config);
  const voters = [...new Set(parties.voters.map((voter) => addressOf("A voter", voter)))];
  const session = addressOf("The session key", parties.session);
  const treasury = addressOf("The treasury", parties.treasury);
  const router = await chain.contract("The router", parties.router);
  if ([...voters, chain.account.address, treasury].includes(session)) {
    throw new SetupError(
      "The session key is a voter's, the owner's or the treasury's. Give the agent a key of its own.",
    );
  }
  const create = async (data: Hex): Promise<EvmAddress> =>
    getAddress((await chain.send(undefined, data)).contractAddress ?? "");
  const quorum = BigInt(parties.quorum ?? majorityOf(voters));
  const govVaultId = await create(encodeDeployData({ ...GOV_VAULT, args: [voters, quorum] }));
  const agentPolicyId = await create(encodeDeployData({ ...AGENT_POLICY, args: [govVaultId, session, treasury] }));
  await chain.send(govVaultId, encodeFunctionData({ ...GOV_VAULT, functionName: "setPolicy", args: [agentPolicyId] }));
  const swapVenueId = await create(encodeDeployData({ ...SWAP_VENUE, args: [router] }));
  return { govVaultId, agentPolicyId, swapVenueId };
}
