import { encodeAbiParameters, encodeFunctionData, type Hex, parseAbi, parseAbiParameters, toHex } from "viem";
import { messageOf, SetupError } from "../../base/errors.js";
import { MandateError, PolicyError, unlessRefusedAt } from "../errors.js";
import { fetchEndpoint, readEndpointBody } from "../l402.js";
import { logWriter } from "../log-bus.js";
import { type MarketData, marketOf } from "../market.js";
import type { MandateRunOptions } from "../proposal.js";
import { AGENT_POLICY } from "./contracts/artifacts.js";
import { throwAsMandateError } from "./refusals.js";
import type { ProposalId, SwapProposal } from "./types.js";
import type { GovVault } from "./vault.js";

const ERC3009 = parseAbi(["function authorizationState(address, bytes32) view returns (bool)"]);
/** The `DataSignature` of AgentPolicy.sol. */
export const POLICY_SIGNATURE = parseAbiParameters(
  "(uint256 id, uint256 validAfter, uint256 validBefore, string name, string version, bytes signed)",
);

/** Buys the planner's data from an x402 endpoint. The payer is the policy, so the session key never holds funds. */
export async function buyMarketData(
  vault: GovVault,
  url: string | undefined,
  proposalId: ProposalId,
  { onLog }: MandateRunOptions,
): Promise<MarketData> {
  const say = logWriter(String(proposalId), vault.chain.clock, onLog);
  const text = url === undefined ? undefined : await buy(vault, url, await vault.read(proposalId));
  if (url === undefined || text === undefined) {
    say(
      "data",
      url ? "The data is paid for, but its answer was lost. It is not bought again." : "No endpoint for data is named.",
    );
    return marketOf([]);
  }
  say("data", `Got ${Buffer.byteLength(text)} bytes from ${url}.`);
  return marketOf([{ seller: url, text }]);
}

/** Returns the endpoint's answer, or undefined if an earlier run paid for it and did not live to store it. */
async function buy(vault: GovVault, url: string, proposal: SwapProposal): Promise<string | undefined> {
  const { chain, policy } = vault;
  const endpoint = { fetch, clock: chain.clock };
  const key = `data:${policy}:${proposal.id}`;
  const question = {
    abi: ERC3009,
    address: proposal.action.assetIn,
    functionName: "authorizationState",
    args: [policy, nonceOf(proposal)],
  } as const;
  const isPaid = (): Promise<boolean> => chain.client.readContract(question).catch(throwAsMandateError);
  if (proposal.spent > 0n && (await isPaid())) return chain.withJournal((journal) => journal.get<string>(key));

  const answer = await fetchEndpoint<string | Headers>(endpoint, url, (response) =>
    response.status === 402 ? response.headers : readEndpointBody(response),
  );
  if (typeof answer === "string") return answer;
  const { amount, headers } = await signPayment(vault, proposal, answer);
  // Asked first, so that nothing is reserved in a token that x402 cannot move.
  await isPaid();
  if (proposal.spent === 0n) await vault.requireFunds(proposal.action.assetIn, amount);
  else if (!proposal.executedIn && proposal.spent !== amount) {
    throw new MandateError(
      `The data costs ${amount}, but an earlier run reserved ${proposal.spent}, and the policy pays only that. Run without this endpoint.`,
    );
  }
  const reserve = encodeFunctionData({ ...AGENT_POLICY, functionName: "reserveForData", args: [proposal.id, amount] });
  await chain.send(policy, reserve).catch(unlessRefusedAt("executed"));
  return chain.withJournal(async (journal) => {
    if (await isPaid()) return journal.get<string>(key);
    const text = await fetchEndpoint(endpoint, url, readEndpointBody, headers);
    await journal.set(key, text);
    return text;
  });
}

/** Has the official client build a payment, for an offer that the proposal allows. */
async function signPayment(
  { chain, policy }: GovVault,
  proposal: SwapProposal,
  challenge: Headers,
): Promise<{ amount: bigint; headers: Record<string, string> }> {
  const [{ x402Client, x402HTTPClient }, { ExactEvmScheme }] = await Promise.all([
    import("@x402/core/client"),
    import("@x402/evm/exact/client"),
  ]).catch((cause) => {
    throw new SetupError("Paying for data needs x402. Run `npm install @x402/core @x402/evm`.", { cause });
  });
  const { id, action } = proposal;
  const network = `eip155:${chain.chainId}` as const;
  const nonce = nonceOf(proposal);
  const scheme = new ExactEvmScheme({
    address: policy,
    async signTypedData(typed) {
      const { validAfter, validBefore } = typed.message as { validAfter: bigint; validBefore: bigint };
      const { name, version } = typed.domain as { name: string; version: string };
      const signed = await chain.account.signTypedData({ ...typed, message: { ...typed.message, nonce } });
      return encodeAbiParameters(POLICY_SIGNATURE, [{ id, validAfter, validBefore, name, version, signed }]);
    },
  });
  const allowedAssets = [{ network, asset: action.assetIn, maxAmountPerPayment: String(action.dataCap) }];
  const client = new x402HTTPClient(new x402Client().register(network, scheme).setSpendControls({ allowedAssets }));
  try {
    const required = client.getPaymentRequiredResponse((name) => challenge.get(name));
    const inAsset = required.accepts.filter(
      (offer) =>
        offer.scheme === "exact" &&
        offer.network === network &&
        same(offer.asset, action.assetIn) &&
        (offer.extra?.assetTransferMethod ?? "eip3009") === "eip3009",
    );
    if (inAsset.length === 0)
      throw new PolicyError("asset", `The seller takes no ERC-3009 transfer of ${action.assetIn} on ${network}.`);
    const offer = inAsset.find(({ payTo }) => same(payTo, action.dataSeller));
    if (!offer) throw new PolicyError("payee", "The proposal does not name the address that the seller wants paid.");
    const amount = BigInt(offer.amount);
    if (amount > action.dataCap)
      throw new PolicyError("cap", `The data costs ${amount}, and the proposal allows ${action.dataCap}.`);
    const payment = await client.createPaymentPayload({ ...required, accepts: [offer] });
    // The client picks a random nonce. The policy accepts only the proposal's, which is what was signed above.
    payment.payload.authorization = { ...(payment.payload.authorization as object), nonce };
    return { amount, headers: client.encodePaymentSignatureHeader(payment) };
  } catch (error) {
    throw error instanceof PolicyError
      ? error
      : new MandateError(`The seller's x402 offer cannot be paid: ${messageOf(error)}`);
  }
}

/** Every payment for one proposal has the same nonce, so the token lets only one through. */
function nonceOf({ id }: SwapProposal): Hex {
  return toHex(id << 64n, { size: 32 });
}

function same(one: string, other: string): boolean {
  return one.toLowerCase() === other.toLowerCase();
}
