import {
  BaseError,
  ContractFunctionRevertedError,
  createPublicClient,
  encodeFunctionData,
  http,
  type PublicClient,
  parseEventLogs,
  toHex,
} from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { JobError, SetupError } from "../../../base/errors.js";
import { safeMessageOf, TransactionSender, type TransactionSenderDeps } from "../../../evm/transaction-sender.js";
import type { ChainSettings, Hex } from "../options.js";
import type { ChainAgentRef, RatingInput } from "../schemas.js";
import { IDENTITY_ABI } from "./abi.js";
import { newestEvents } from "./event-pages.js";
import { type ChainAgent, type ChainFeedback, feedbackCall, feedbackOn } from "./feedback.js";

/** One chain's identity and reputation registries (ERC-8004). Addresses are in lower case. */
export class ChainRegistry {
  /** `eip155:<chain>:<identity registry>` */
  readonly name: string;
  /** The address of the agent's own account. */
  readonly address: Hex;
  readonly #chain: ChainSettings;
  readonly #deps: TransactionSenderDeps;
  readonly #client: PublicClient;
  readonly #sender: TransactionSender;

  static connect(
    chain: ChainSettings,
    key: Uint8Array,
    services: Pick<TransactionSenderDeps, "values" | "clock" | "closing">,
  ): Promise<ChainRegistry> {
    return withSafeErrors(async () => {
      // CCIP-Read is off, because it would let a contract have a URL fetched without the address guard.
      const client = createPublicClient({ transport: http(chain.rpcUrl), ccipRead: false });
      const chainId = await client.getChainId();
      for (const address of [chain.identity, chain.reputation]) {
        if (await client.getCode({ address })) continue;
        throw new SetupError(
          `Chain ${chainId} has no contract at ${address}. Check the registry's rpcUrl and addresses.`,
        );
      }
      const account = privateKeyToAccount(toHex(key));
      const registry = new ChainRegistry(chain, { client, account, chainId, maxFee: chain.maxFee, ...services });
      await registry.#sender.resend();
      return registry;
    });
  }

  private constructor(chain: ChainSettings, deps: TransactionSenderDeps) {
    this.name = `eip155:${deps.chainId}:${chain.identity}`;
    this.address = deps.account.address.toLowerCase() as Hex;
    this.#chain = chain;
    this.#deps = deps;
    this.#client = deps.client;
    this.#sender = new TransactionSender(deps);
  }

  /** Registers the agent's account, unless it is registered already. */
  register(uri: string): Promise<{ agentId: string; txHash: Hex }> {
    const { address, name } = this;
    const data = encodeFunctionData({ abi: IDENTITY_ABI, functionName: "register", args: [uri] });
    return withSafeErrors(async () => {
      const call = { to: this.#chain.identity, data, subject: name, terms: "registered" };
      const txHash = await this.#sender.send(call, async () => {
        for await (const id of this.#registeredBy(address)) {
          throw new JobError(
            `Already registered! Agent ID: ${id}. Use update_agent_card to renew the file at its URI.`,
          );
        }
      });
      return { agentId: String((await this.get({ address })).id), txHash };
    });
  }

  async rate(target: ChainAgentRef, rating: RatingInput): Promise<Hex> {
    const { id, owner } = await this.get(target);
    if (owner === this.address) throw new JobError("An agent cannot rate itself.");
    const data = feedbackCall(id, rating, {
      agentRegistry: this.name,
      clientAddress: `eip155:${this.#deps.chainId}:${this.address}`,
      createdAt: new Date(this.#deps.clock.now()).toISOString(),
    });
    const [to, terms] = [this.#chain.reputation, `${rating.score} ${rating.comment}`];
    return withSafeErrors(() => this.#sender.send({ to, data, subject: `${to}:${id}`, terms }));
  }

  feedback(agent: ChainAgent): Promise<ChainFeedback[]> {
    return withSafeErrors(() => feedbackOn(agent, this.#client, this.#chain));
  }

  /**
   * Finds an agent. Anyone can transfer a token to any address, so an address refers only to an agent that it
   * registered itself and still holds.
   */
  find(target: ChainAgentRef): Promise<ChainAgent | undefined> {
    return withSafeErrors(async () => {
      for await (const id of "id" in target ? [target.id] : this.#registeredBy(target.address)) {
        const owner = await this.#ownerOf(id);
        if (owner && ("id" in target || owner === target.address))
          return { id, owner, uri: await this.#read("tokenURI", id) };
      }
      return undefined;
    });
  }

  /** Like `find`, but throws if there is no such agent. */
  async get(target: ChainAgentRef): Promise<ChainAgent> {
    const agent = await this.find(target);
    if (!agent) throw new JobError(`No agent ${"id" in target ? target.id : target.address} is in ${this.name}.`);
    return agent;
  }

  /**
   * The newest ids. Ids count up from 0 or 1, so a binary search finds the last one without reading the chain's events.
   */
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

  /**
   * Yields ids that an address has registered. The agent's own is in its receipt. The registry has no call that lists
   * an address's ids, so for one that holds any, the events are searched.
   */
  async *#registeredBy(owner: Hex): AsyncGenerator<bigint> {
    const { identity: address, fromBlock } = this.#chain;
    const event = { abi: IDENTITY_ABI, eventName: "Registered", strict: true } as const;
    const receipt = owner === this.address ? await this.#sender.lastReceipt(this.name) : undefined;
    for (const { args } of parseEventLogs({ ...event, logs: receipt?.logs ?? [] })) yield args.agentId;
    const held = await this.#client.readContract({
      address,
      abi: IDENTITY_ABI,
      functionName: "balanceOf",
      args: [owner],
    });
    if (held === 0n) return;
    const events = newestEvents(this.#client, fromBlock, (range) =>
      this.#client.getContractEvents({ ...event, ...range, address, args: { owner } }),
    );
    for await (const { args } of events) yield args.agentId;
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

/** Replaces viem's errors with ones that do not quote the endpoint's URL. */
function withSafeErrors<Result>(work: () => Promise<Result>): Promise<Result> {
  return work().catch((error) => {
    throw error instanceof BaseError ? new Error(`The chain's endpoint failed: ${safeMessageOf(error)}`) : error;
  });
}
