import { randomBytes } from "node:crypto";
import {
  encodeAbiParameters,
  encodeFunctionData,
  erc20Abi,
  type Hex,
  hexToString,
  keccak256,
  parseAbiParameters,
  parseEventLogs,
  parseUnits,
  toHex,
  zeroAddress,
} from "viem";
import { SECOND, toSeconds } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { setting } from "../../base/settings/environment.js";
import { httpUrl } from "../../base/settings/formats.js";
import { type Beacon, beaconAt } from "../beacon.js";
import { PolicyError, unlessRefusedAt } from "../errors.js";
import type { Choice } from "../polls.js";
import { addressOf, ChainConnection } from "./connection.js";
import { AGENT_POLICY, GOV_VAULT } from "./contracts/artifacts.js";
import { throwAsMandateError, throwAsNot } from "./refusals.js";
import type { ChainConfig, EvmAddress, ProposalId, SwapProposal, SwapTerms } from "./types.js";

const STATUSES = [undefined, "open", "approved", "rejected"] as const;
const COMMITMENT = parseAbiParameters("address vault, uint256 id, address voter, bool yes, bytes32 salt");
const MAX_LISTED = 50;
const { abi } = GOV_VAULT;

/**
 * Proposes swaps, votes on them and closes the votes, in a `GovVault` contract. `connectVault` returns one.
 *
 * @example
 * ```ts
 * import { connectVault } from "openagents-node/agent";
 *
 * const vault = await connectVault({ govVaultId: "0x…", sessionSecretKey: "0x…" });
 * await vault.vote(1, "yes");
 * ```
 */
export class GovVault {
  /** The vault's address. */
  readonly address: EvmAddress;
  /** The address of its `AgentPolicy`. */
  readonly policy: EvmAddress;
  /** @internal */
  readonly chain: ChainConnection;
  /** @internal */
  readonly venue: string | undefined;

  /** @internal */
  static async connect(config: ChainConfig): Promise<GovVault> {
    const chain = await ChainConnection.open(config);
    const { client, env } = chain;
    const named =
      config.agentPolicyId === undefined ? undefined : await chain.contract("agentPolicyId", config.agentPolicyId);
    const vaultOfPolicy =
      named &&
      (await client
        .readContract({ ...AGENT_POLICY, address: named, functionName: "vault" })
        .catch(throwAsNot("an AgentPolicy", named)));
    const address = await chain.contract(
      "govVaultId (CHAIN_GOV_VAULT)",
      config.govVaultId ?? vaultOfPolicy ?? env.CHAIN_GOV_VAULT,
    );
    const policy = await client
      .readContract({ abi, address, functionName: "policy" })
      .catch(throwAsNot("a GovVault", address));
    if (named && named !== policy)
      throw new SetupError(`The policy of the vault ${address} is ${policy}, and not ${named}.`);
    return new GovVault(chain, address, policy, config.swapVenueId);
  }

  private constructor(chain: ChainConnection, address: EvmAddress, policy: EvmAddress, venue: string | undefined) {
    this.chain = chain;
    this.address = address;
    this.policy = policy;
    this.venue = venue;
  }

  /** Proposes a swap through `swapVenueId`, or else CHAIN_SWAP_VENUE. Anyone may propose. */
  async propose(terms: SwapTerms): Promise<SwapProposal> {
    const { chain } = this;
    const venue = await chain.contract("swapVenueId (CHAIN_SWAP_VENUE)", this.venue ?? chain.env.CHAIN_SWAP_VENUE);
    const assetIn = await chain.contract("The token to sell", terms.assetIn);
    const assetOut = await chain.contract("The token to buy", terms.assetOut);
    const [decimalsIn, decimalsOut] = await this.#decimals(assetIn, assetOut);
    const action = {
      venue,
      assetIn,
      assetOut,
      cap: amountOf("The cap", terms.cap, decimalsIn),
      minRate: amountOf("The floor", terms.floor, 18 + decimalsOut - decimalsIn),
      deadline: BigInt(toSeconds(terms.deadline)),
      dataSeller: addressOf("The seller of data", terms.data?.seller ?? zeroAddress),
      dataCap: amountOf("The data's cap", terms.data?.cap ?? "0", decimalsIn),
    };
    const args = [action, BigInt(toSeconds(terms.endsAt)), terms.sealed ?? false] as const;
    const { logs } = await chain.send(this.address, encodeFunctionData({ abi, functionName: "propose", args }));
    return this.read(parseEventLogs({ abi, logs, eventName: "Proposed" })[0]?.args.id ?? 0n);
  }

  /** Fetches a proposal. Throws a SetupError if there is none. */
  async read(proposalId: ProposalId): Promise<SwapProposal> {
    if (!/^\s*\d{1,30}\s*$/.test(String(proposalId)))
      throw new SetupError("On a chain, a proposal's id is a number, such as 1.");
    const id = BigInt(proposalId);
    const { client } = this.chain;
    const stored = await client
      .readContract({ abi, address: this.address, functionName: "proposal", args: [id] })
      .catch(throwAsMandateError);
    const { action, isSealed, endsAt, ...vote } = stored;
    const status = STATUSES[vote.status];
    if (!status) throw new SetupError(`The vault ${this.address} has no proposal ${id}.`);
    const [[decimalsIn, decimalsOut], [data, amountIn, amountOut]] = await Promise.all([
      this.#decimals(action.assetIn, action.assetOut),
      client
        .readContract({ ...AGENT_POLICY, address: this.policy, functionName: "spending", args: [id] })
        .catch(throwAsMandateError),
    ]);
    return {
      ...vote,
      id,
      status,
      action: { ...action, deadline: Number(action.deadline) * SECOND, decimalsIn, decimalsOut },
      sealed: isSealed,
      endsAt: Number(endsAt) * SECOND,
      spent: data + amountIn,
      amountOut,
    };
  }

  /** Returns the latest 50 proposals, newest first. One that cannot be read, as when it names no token, is an error. */
  async list(): Promise<(SwapProposal | { id: bigint; error: string })[]> {
    const count = await this.chain.client
      .readContract({ abi, address: this.address, functionName: "proposalCount" })
      .catch(throwAsMandateError);
    const proposals = [];
    for (let id = count; id > 0 && proposals.length < MAX_LISTED; id--) {
      proposals.push(await this.read(id).catch((error: Error) => ({ id, error: error.message })));
    }
    return proposals;
  }

  /** Casts this key's ballot, which is final. Returns the transaction's hash. */
  async vote(proposalId: ProposalId, choice: Choice): Promise<string> {
    if (choice !== "yes" && choice !== "no") throw new SetupError('A choice must be "yes" or "no".');
    const { id, sealed, endsAt } = await this.read(proposalId);
    const yes = choice === "yes";
    if (!sealed) return this.#send(encodeFunctionData({ abi, functionName: "vote", args: [id, yes] }));
    const salt = toHex(randomBytes(32));
    const commitment = keccak256(
      encodeAbiParameters(COMMITMENT, [this.address, id, this.chain.account.address, yes, salt]),
    );
    // One digit for either choice, so that the ciphertext's size does not reveal it.
    const ciphertext = toHex(await this.#beacon.seal(`${Number(yes)} ${salt}`, endsAt));
    return this.#send(encodeFunctionData({ abi, functionName: "commit", args: [id, commitment, ciphertext] }));
  }

  /** Reveals sealed ballots and closes the vote, if its time has come. Returns the proposal, which may still be open. */
  async close(proposalId: ProposalId): Promise<SwapProposal> {
    const proposal = await this.read(proposalId);
    const { id, status, sealed, endsAt, cast, yes, no } = proposal;
    if (status !== "open") return proposal;
    if (sealed && cast > yes + no && this.chain.clock.now() >= endsAt)
      await this.#reveal(proposal).catch(throwAsMandateError);
    // The latest block of a quiet chain may be old, so the question is put to the next one.
    const question = { abi, address: this.address, functionName: "canClose", args: [id], blockTag: "pending" } as const;
    if (await this.chain.client.readContract(question).catch(throwAsMandateError)) {
      await this.#send(encodeFunctionData({ abi, functionName: "close", args: [id] })).catch(unlessRefusedAt("vote"));
    }
    return this.read(id);
  }

  /** As the owner, revokes the policy's session key. Returns the transaction's hash. */
  revoke(): Promise<string> {
    return this.#send(
      encodeFunctionData({ ...AGENT_POLICY, functionName: "setSessionKey", args: [zeroAddress] }),
      this.policy,
    );
  }

  /** As the owner, takes back all of a token that the policy holds. Returns the transaction's hash. */
  async withdraw(token: string): Promise<string> {
    const address = await this.chain.contract("The token", token);
    const balance = await this.#balanceOf(address);
    return this.#send(
      encodeFunctionData({ ...AGENT_POLICY, functionName: "withdraw", args: [address, balance] }),
      this.policy,
    );
  }

  /** @internal Throws unless the policy holds this much of a token. */
  async requireFunds(token: EvmAddress, amount: bigint): Promise<void> {
    const balance = await this.#balanceOf(token);
    if (balance >= amount) return;
    const reason = `The policy holds ${balance} of ${token}, and needs ${amount}. Send the rest to ${this.policy}.`;
    throw new PolicyError("funds", reason);
  }

  #balanceOf(address: EvmAddress): Promise<bigint> {
    return this.chain.client
      .readContract({ abi: erc20Abi, address, functionName: "balanceOf", args: [this.policy] })
      .catch(throwAsNot("a token", address));
  }

  async #reveal({ id, endsAt }: SwapProposal): Promise<void> {
    const { client } = this.chain;
    const open = await this.#beacon.opener(endsAt);
    for (const voter of await client.readContract({ abi, address: this.address, functionName: "voters" })) {
      const [cast, counted, , ciphertext] = await client.readContract({
        abi,
        address: this.address,
        functionName: "ballots",
        args: [id, voter],
      });
      const text = cast && !counted ? await open(hexToString(ciphertext)) : undefined;
      const [, choice, salt] = /^([01]) (0x[\da-f]{64})$/.exec(text ?? "") ?? [];
      if (!salt) continue;
      // A ballot that does not match its commitment is spoiled. Another caller may also have revealed it first.
      const data = encodeFunctionData({ abi, functionName: "reveal", args: [id, voter, choice === "1", salt as Hex] });
      await this.#send(data).catch(unlessRefusedAt("commitment", "vote"));
    }
  }

  async #send(data: Hex, to = this.address): Promise<string> {
    return (await this.chain.send(to, data)).transactionHash;
  }

  #decimals(assetIn: EvmAddress, assetOut: EvmAddress): Promise<[number, number]> {
    const of = (address: EvmAddress): Promise<number> =>
      this.chain.client
        .readContract({ abi: erc20Abi, address, functionName: "decimals" })
        .catch(throwAsNot("a token", address));
    return Promise.all([of(assetIn), of(assetOut)]);
  }

  get #beacon(): Beacon {
    return beaconAt(setting(this.chain.env, "DRAND_URL", httpUrl), this.chain.clock);
  }
}

function amountOf(name: string, text: string, decimals: number): bigint {
  const [number, fraction = ""] = /^(?:\d+|\d*\.(\d+))$/.exec(text.trim()) ?? [];
  if (number && fraction.length <= decimals) return parseUnits(number, decimals);
  throw new SetupError(`${name} must be a number of tokens, such as 1.5, with at most ${decimals} decimals.`);
}
