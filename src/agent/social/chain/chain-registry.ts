import {
  BaseError,
  ContractFunctionRevertedError,
  createPublicClient,
  encodeFunctionData,
  http,
  type PublicClient,
  toHex,
} from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { JobError, SetupError } from "../../../base/errors.js";
import type { Rating } from "../../../nip90/rating.js";
import type { AgentRuntime } from "../../agent-runtime.js";
import type { RatingInput } from "../agent-ratings.js";
import type { ChainSettings, Hex } from "../options.js";
import type { ChainAgentRef } from "../schemas.js";
import { IDENTITY_ABI } from "./abi.js";
import { feedbackCall, feedbackOn } from "./feedback.js";
import { safeMessageOf, TransactionSender, type TransactionSenderDeps } from "./transaction-sender.js";

export interface ChainAgent {
  id: bigint;
  owner: Hex;
  uri: string;
}

export interface ChainFeedback extends Rating {
  /** The comment is in a file. There is none if that cannot be read, or does not have its hash. */
  readComment(read: (uri: string) => Promise<Buffer>): Promise<string | undefined>;
}

/** One chain's identity and reputation registries (ERC-8004). Addresses are in lower case. */
export class ChainRegistry {
  /** `eip155:<chain>:<identity registry>` */
  readonly name: string;
  /** The agent's own. */
  readonly address: Hex;
  readonly #chain: ChainSettings;
  readonly #deps: TransactionSenderDeps;
  readonly #client: PublicClient;
  readonly #sender: TransactionSender;

  static connect(chain: ChainSettings, key: Uint8Array, runtime: AgentRuntime): Promise<ChainRegistry> {
    return withSafeErrors(async () => {
      // With CCIP-Read, a contract could name a URL to be fetched past the address guard.
      const client = createPublicClient({ transport: http(chain.rpcUrl), ccipRead: false });
      const chainId = await client.getChainId();
      for (const address of [chain.identity, chain.reputation]) {
        if (await client.getCode({ address })) continue;
        throw new SetupError(
          `Chain ${chainId} has no contract at ${address}. Check the registry's rpcUrl and addresses.`,
        );
      }
      const account = privateKeyToAccount(toHex(key));
      const registry = new ChainRegistry(chain, { client, account, chainId, maxFee: chain.maxFee, runtime });
      await registry.#sender.resend();
      return registry;
    });
  }

  private constructor(chain: ChainSettings, parts: TransactionSenderDeps) {
    this.name = `eip155:${parts.chainId}:${chain.identity}`;
    this.address = parts.account.address.toLowerCase() as Hex;
    this.#chain = chain;
    this.#deps = parts;
    this.#client = parts.client;
    this.#sender = new TransactionSender(parts);
  }

  register(uri: string): Promise<{ agentId: string; txHash: Hex }> {
    const { address, name } = this;
    const data = encodeFunctionData({ abi: IDENTITY_ABI, functionName: "register", args: [uri] });
    return withSafeErrors(async () => {
      const call = { to: this.#chain.identity, data, subject: name, terms: "registered" };
      const txHash = await this.#sender.send(call, async () => {
        const [id] = await this.#registeredBy(address);
        if (id === undefined) return;
        throw new JobError(`Already registered! Agent ID: ${id}. Use update_agent_card to renew the file at its URI.`);
      });
      return { agentId: String((await this.get({ address })).id), txHash };
    });
  }

  async rate(target: ChainAgentRef, verdict: RatingInput): Promise<Hex> {
    const { id, owner } = await this.get(target);
    if (owner === this.address) throw new JobError("An agent cannot rate itself.");
    const data = feedbackCall(id, verdict, {
      agentRegistry: this.name,
      clientAddress: `eip155:${this.#deps.chainId}:${this.address}`,
      createdAt: new Date(this.#deps.runtime.clock.now()).toISOString(),
    });
    const [to, terms] = [this.#chain.reputation, `${verdict.score} ${verdict.comment}`];
    return withSafeErrors(() => this.#sender.send({ to, data, subject: `${to}:${id}`, terms }));
  }

  feedback(agent: ChainAgent): Promise<ChainFeedback[]> {
    return withSafeErrors(() => feedbackOn(agent, this.#client, this.#chain));
  }

  /** Anyone can give a token to anyone, so an address stands only for an agent that it registered and still holds. */
  find(target: ChainAgentRef): Promise<ChainAgent | undefined> {
    return withSafeErrors(async () => {
      for (const id of "id" in target ? [target.id] : await this.#registeredBy(target.address)) {
        const owner = await this.#ownerOf(id);
        if (owner && ("id" in target || owner === target.address))
          return { id, owner, uri: await this.#read("tokenURI", id) };
      }
      return undefined;
    });
  }

  async get(target: ChainAgentRef): Promise<ChainAgent> {
    const agent = await this.find(target);
    if (!agent) throw new JobError(`No agent ${"id" in target ? target.id : target.address} is in ${this.name}.`);
    return agent;
  }

  /** The latest ids. They count up from 0 or 1, so bisection finds the last without reading all of the chain's events. */
  newest(count: number): Promise<bigint[]> {
    return withSafeErrors(async () => {
      let [last, beyond] = [0n, 1n];
      while (await this.#ownerOf(beyond)) [last, beyond] = [beyond, beyond * 2n];
      while (beyond - last > 1n) {
        const middle = (last + beyond) / 2n;
        if (await this.#ownerOf(middle)) last = middle;
        else beyond = middle;
      }
      const first = (await this.#ownerOf(0n)) ? 0n : 1n;
      return Array.from({ length: count }, (_, back) => last - BigInt(back)).filter((id) => id >= first);
    });
  }

  /** Newest first. */
  async #registeredBy(owner: Hex): Promise<bigint[]> {
    const { identity: address, fromBlock } = this.#chain;
    const search = { address, abi: IDENTITY_ABI, eventName: "Registered", fromBlock: BigInt(fromBlock) } as const;
    const logs = await this.#client.getContractEvents({ ...search, args: { owner }, strict: true });
    return logs.map(({ args }) => args.agentId).reverse();
  }

  async #ownerOf(id: bigint): Promise<Hex | undefined> {
    try {
      return (await this.#read("ownerOf", id)).toLowerCase() as Hex;
    } catch (error) {
      if (error instanceof BaseError && error.walk((one) => one instanceof ContractFunctionRevertedError))
        return undefined;
      throw error;
    }
  }

  #read(functionName: "ownerOf" | "tokenURI", id: bigint): Promise<string> {
    return this.#client.readContract({ address: this.#chain.identity, abi: IDENTITY_ABI, functionName, args: [id] });
  }
}

function withSafeErrors<Result>(work: () => Promise<Result>): Promise<Result> {
  return work().catch((error) => {
    throw error instanceof BaseError ? new Error(`The chain's endpoint failed: ${safeMessageOf(error)}`) : error;
  });
}
