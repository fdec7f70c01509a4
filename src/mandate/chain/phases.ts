import { encodeFunctionData } from "viem";
import { SECOND, sleep } from "../../base/clock.js";
import { MandateError, PolicyError } from "../errors.js";
import { logWriter } from "../log-bus.js";
import type { ActionPlan } from "../planners.js";
import type { MandateRunOptions } from "../proposal.js";
import { addressOf } from "./connection.js";
import { AGENT_POLICY } from "./contracts/artifacts.js";
import { throwAsMandateError } from "./refusals.js";
import type { ProposalId, SwapAction, SwapProposal, SwapResult } from "./types.js";
import type { GovVault } from "./vault.js";

const POLL_INTERVAL = 2 * SECOND;

/**
 * Waits until a proposal's verdict is confirmed. With a key, it also reveals the ballots and closes the vote. It reads
 * the vault's state and no logs, since hosted endpoints limit searches of those.
 */
export async function waitForApproval(
  vault: GovVault,
  id: ProposalId,
  { onLog, signal }: MandateRunOptions,
): Promise<SwapProposal> {
  const { clock, canSign } = vault.chain;
  const say = logWriter(String(id), clock, onLog);
  say("watch", `Waiting for the verdict on proposal ${id} of the vault ${vault.address}.`);
  for (let reported = 0; ; await sleep(clock, POLL_INTERVAL, signal)) {
    signal?.throwIfAborted();
    const proposal = await (canSign ? vault.close(id) : vault.read(id));
    const { status, sealed, cast, yes, no, closedIn, action } = proposal;
    if (cast > reported) say("watch", `${cast} have voted.`);
    reported = cast;
    if (status === "open" && clock.now() >= action.deadline)
      throw new PolicyError("deadline", "The vote was not closed before the deadline.");
    if (!(await isConfirmed(vault, closedIn))) continue;
    say("reveal", `${sealed ? "Opened the sealed ballots: " : ""}${yes} yes, ${no} no. It is ${status}.`);
    if (status === "approved") return proposal;
    throw new PolicyError("approved", `The proposal was rejected, with ${yes} votes in favour.`);
  }
}

/** Has the policy swap. It checks nothing beforehand: each refusal is the contract's. */
export async function executeSwap(
  vault: GovVault,
  { amountIn, minOut }: ActionPlan<bigint>,
  spec: SwapAction,
  proposalId: ProposalId,
  options: MandateRunOptions,
): Promise<SwapResult> {
  const { id } = await vault.read(proposalId);
  const say = logWriter(String(id), vault.chain.clock, options.onLog);
  const args = [
    id,
    addressOf("swapVenueId", vault.venue ?? spec.venue),
    spec.assetIn,
    spec.assetOut,
    amountIn,
    minOut,
  ] as const;
  say("sign", `Signing a swap of ${amountIn} for at least ${minOut}.`);
  const { transactionHash } = await vault.chain
    .send(vault.policy, encodeFunctionData({ ...AGENT_POLICY, functionName: "swap", args }), options.signal)
    .catch(async (error: unknown) => {
      // Each token has its own way to say that the funds are short.
      if (error instanceof MandateError) await vault.requireFunds(spec.assetIn, amountIn);
      throw error;
    });
  say("submit", `Transaction ${transactionHash} is mined.`);
  return resultOf(vault, id, options);
}

/** Waits until a proposal's swap is confirmed, and returns it. The search of the logs covers that one block. */
export async function resultOf(
  vault: GovVault,
  proposalId: ProposalId,
  { signal }: MandateRunOptions,
): Promise<SwapResult> {
  const { client, clock } = vault.chain;
  for (; ; await sleep(clock, POLL_INTERVAL, signal)) {
    signal?.throwIfAborted();
    const { id, executedIn, spent, amountOut } = await vault.read(proposalId);
    if (executedIn === 0n)
      throw new MandateError("The swap is not in the chain's latest block. Run again: it is not made twice.");
    if (!(await isConfirmed(vault, executedIn))) continue;
    const search = { abi: AGENT_POLICY.abi, address: vault.policy, eventName: "Swapped", args: { id } } as const;
    const [log] = await client
      .getContractEvents({ ...search, fromBlock: executedIn, toBlock: executedIn })
      .catch(throwAsMandateError);
    if (!log) throw new MandateError(`The swap was made in block ${executedIn}, but the endpoint has no log of it.`);
    return { txHash: log.transactionHash, spent, amountOut };
  }
}

async function isConfirmed({ chain }: GovVault, block: bigint): Promise<boolean> {
  return (
    block > 0n && (await chain.client.getBlockNumber().catch(throwAsMandateError)) - block + 1n >= chain.confirmations
  );
}
