import { formatUnits } from "viem";
import { privateKeyToAddress } from "viem/accounts";
import { MINUTE, systemClock } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { readEnvironment } from "../base/settings/environment.js";
import { connectVault, deployContracts } from "../mandate/chain/connect.js";
import type { ChainConfig, ContractParties, SwapProposal } from "../mandate/chain/types.js";
import type { Choice } from "../mandate/polls.js";
import { sessionKeyOf } from "../mandate/settings.js";
import type { CommonOptions } from "./command.js";
import { escapeLine, formatTime } from "./format.js";
import { printProgress, printResult } from "./output.js";

interface ProposeSwapOptions extends CommonOptions {
  sell: string;
  buy: string;
  cap: string;
  floor: string;
  dataSeller?: string;
  dataCap?: string;
  closes: number;
  deadline: number;
  sealed?: boolean;
}

export function printAddress(options: CommonOptions): void {
  const address = privateKeyToAddress(`0x${sessionKeyOf(undefined)}`);
  printResult(options, { address }, address);
}

export async function deploy(options: CommonOptions & ContractParties): Promise<void> {
  const ids = await deployContracts(signedBy("CHAIN_OWNER_KEY"), options);
  printProgress(`Send the tokens that may be spent to the policy, ${ids.agentPolicyId}. Set these for all parties:`);
  printResult(options, ids, `CHAIN_GOV_VAULT=${ids.govVaultId}\nCHAIN_SWAP_VENUE=${ids.swapVenueId}`);
}

export async function proposeSwap(options: ProposeSwapOptions): Promise<void> {
  const { sell, buy, cap, floor, dataSeller, dataCap, sealed } = options;
  if (!dataSeller !== !dataCap) throw new SetupError("Give both --data-seller and --data-cap, or neither.");
  const data = dataSeller && dataCap ? { seller: dataSeller, cap: dataCap } : undefined;
  const endsAt = systemClock.now() + options.closes * MINUTE;
  const deadline = endsAt + options.deadline * MINUTE;
  const vault = await connectVault(signedByAnyone());
  const proposal = await vault.propose({ assetIn: sell, assetOut: buy, cap, floor, data, sealed, endsAt, deadline });
  printProgress(questionOf(proposal));
  printChainResult(options, proposal, String(proposal.id));
}

export async function show(id: string, options: CommonOptions): Promise<void> {
  const proposal = await (await connectVault()).read(id);
  printChainResult(options, proposal, `${questionOf(proposal)}\n${stateOf(proposal)}`);
}

export async function list(options: CommonOptions): Promise<void> {
  const proposals = await (await connectVault()).list();
  const lines = proposals.map((one) => `${one.id}  ${"error" in one ? escapeLine(one.error) : stateOf(one)}`);
  printChainResult(options, proposals, lines.join("\n") || "There are no proposals.");
}

export async function vote(id: string, choice: Choice, options: CommonOptions): Promise<void> {
  const vault = await connectVault(signedBy("VOTER_SECRET_KEY"));
  printProgress(questionOf(await vault.read(id)));
  printResult(options, { ballot: await vault.vote(id, choice), choice }, `Voted ${choice}.`);
}

export async function close(id: string, options: CommonOptions): Promise<void> {
  const proposal = await (await connectVault(signedByAnyone())).close(id);
  if (proposal.status === "open") {
    throw new SetupError(`The vote is not decided yet. It takes ballots until ${formatTime(proposal.endsAt)}.`);
  }
  printChainResult(options, proposal, stateOf(proposal));
}

export async function revoke(options: CommonOptions): Promise<void> {
  const txHash = await (await connectVault(signedBy("CHAIN_OWNER_KEY"))).revoke();
  printResult(options, { txHash }, "The session key is revoked.");
}

export async function withdraw(token: string, options: CommonOptions): Promise<void> {
  const txHash = await (await connectVault(signedBy("CHAIN_OWNER_KEY"))).withdraw(token);
  printResult(options, { txHash }, `Withdrawn, by transaction ${txHash}.`);
}

/** Prints a result whose amounts are BigInts. In JSON they are strings, since a number would lose digits. */
export function printChainResult(options: CommonOptions, value: object, text: string): void {
  const json = JSON.stringify(value, (_, field: unknown) => (typeof field === "bigint" ? String(field) : field));
  printResult(options, JSON.parse(json), text);
}

function signedBy(name: "CHAIN_OWNER_KEY" | "VOTER_SECRET_KEY"): ChainConfig {
  const sessionSecretKey = readEnvironment()[name]?.trim();
  if (!sessionSecretKey) throw new SetupError(`${name} is not set. Set it to the secret key that signs this.`);
  return { sessionSecretKey };
}

/** For the calls that anyone may make: whichever key this party has. */
function signedByAnyone(): ChainConfig {
  const env = readEnvironment();
  return { sessionSecretKey: env.VOTER_SECRET_KEY?.trim() || env.CHAIN_OWNER_KEY?.trim() || sessionKeyOf(undefined) };
}

function questionOf({ action, endsAt }: SwapProposal): string {
  const { venue, assetIn, assetOut, cap, minRate, deadline, dataSeller, dataCap, decimalsIn, decimalsOut } = action;
  return [
    `May the agent sell up to ${formatUnits(cap, decimalsIn)} of ${assetIn} before ${formatTime(deadline)}?`,
    `For: at least ${formatUnits(minRate * 10n ** BigInt(decimalsIn), 18 + decimalsOut)} of ${assetOut} each, through ${venue}`,
    ...(dataCap > 0 ? [`Data: up to ${formatUnits(dataCap, decimalsIn)} of that cap, to ${dataSeller}`] : []),
    `The vote ends at ${formatTime(endsAt)}.`,
  ].join("\n");
}

function stateOf({ status, sealed, cast, yes, no, executedIn, spent, action }: SwapProposal): string {
  const votes = sealed && status === "open" ? "sealed" : `${yes} yes, ${no} no`;
  const amounts = [spent, action.cap].map((amount) => formatUnits(amount, action.decimalsIn)).join(" of ");
  return `It is ${status}. ${cast} have voted: ${votes}. It is ${executedIn ? "" : "not "}executed, and has spent ${amounts}.`;
}
