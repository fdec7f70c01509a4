import { randomUUID } from "node:crypto";
import {
  createPublicClient,
  getAddress,
  type Hex,
  http,
  isAddress,
  type LocalAccount,
  type PublicClient,
  type TransactionReceipt,
  toHex,
} from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { type Clock, systemClock } from "../../base/clock.js";
import { dataFile } from "../../base/data-dir.js";
import { SetupError } from "../../base/errors.js";
import { commonSettings } from "../../base/settings/common.js";
import { type Environment, readEnvironment, setting } from "../../base/settings/environment.js";
import { httpUrl, secretKey } from "../../base/settings/formats.js";
import { type SenderStore, TransactionSender } from "../../evm/transaction-sender.js";
import { withJournal } from "./journal.js";
import { throwAsMandateError } from "./refusals.js";
import type { ChainConfig, EvmAddress } from "./types.js";

const LOCAL_CHAIN = 31337;

/** A chain's endpoint, checked to be the chain that was named, and the account that signs for it. */
export class ChainConnection {
  readonly client: PublicClient;
  readonly chainId: number;
  readonly env: Environment;
  readonly clock: Clock;
  readonly confirmations: number;
  readonly #config: ChainConfig;

  static async open({ env = readEnvironment(), ...config }: ChainConfig): Promise<ChainConnection> {
    const rpcUrl = setting({ CHAIN_RPC_URL: config.rpcUrl ?? env.CHAIN_RPC_URL }, "CHAIN_RPC_URL", {
      ...httpUrl,
      secret: true,
    });
    if (!rpcUrl) throw new SetupError("No chain is named. Set rpcUrl, or CHAIN_RPC_URL.");
    // CCIP-Read is off, because it would let a contract have a URL fetched without the address guard.
    const client = createPublicClient({ transport: http(rpcUrl), ccipRead: false, cacheTime: 0 });
    const chainId = await client.getChainId().catch(throwAsMandateError);
    const networkPassphrase = (config.networkPassphrase ?? env.CHAIN_NETWORK)?.trim();
    if (networkPassphrase && networkPassphrase.toLowerCase().replace("eip155:", "") !== String(chainId)) {
      throw new SetupError(`The endpoint serves the chain eip155:${chainId}, and not "${networkPassphrase}".`);
    }
    return new ChainConnection(client, chainId, env, { ...config, networkPassphrase });
  }

  private constructor(client: PublicClient, chainId: number, env: Environment, config: ChainConfig) {
    this.client = client;
    this.chainId = chainId;
    this.env = env;
    this.clock = config.clock ?? systemClock;
    this.confirmations = config.confirmations ?? (chainId === LOCAL_CHAIN ? 1 : 3);
    this.#config = config;
  }

  get canSign(): boolean {
    return this.#config.sessionSecretKey !== undefined;
  }

  get account(): LocalAccount {
    const key = secretKey.parse(this.#config.sessionSecretKey?.trim().replace(/^0x/i, "") ?? "");
    if (!key) throw new SetupError(`The key that signs transactions must be ${secretKey.allowed}.`);
    if (!this.#config.networkPassphrase) {
      throw new SetupError(
        `Name the chain to sign for in networkPassphrase or CHAIN_NETWORK. The endpoint serves eip155:${this.chainId}.`,
      );
    }
    return privateKeyToAccount(toHex(key));
  }

  /** Checks that an option holds the address of a contract. */
  async contract(name: string, text: string | undefined): Promise<EvmAddress> {
    const address = addressOf(name, text);
    if (await this.client.getCode({ address }).catch(throwAsMandateError)) return address;
    throw new SetupError(`${name} is ${address}, where eip155:${this.chainId} has no contract.`);
  }

  withJournal<Result>(work: (journal: SenderStore) => Promise<Result>): Promise<Result> {
    const name = `chain-${this.chainId}-${this.account.address}.db`;
    return withJournal(dataFile(commonSettings(this.env).dataDir, name), this.clock, work);
  }

  /** Records a transaction, sends it, and waits until it is mined. With no `to`, it creates a contract. */
  send(
    to: EvmAddress | undefined,
    data: Hex,
    signal: AbortSignal = new AbortController().signal,
  ): Promise<TransactionReceipt> {
    const { client, account, chainId, clock } = this;
    const { maxFee = 0.02 } = this.#config;
    return this.withJournal(async (values) => {
      signal.throwIfAborted();
      const sender = new TransactionSender({ client, account, chainId, maxFee, values, clock, closing: signal });
      // The contracts refuse what must not be repeated, so no call is skipped for resembling an earlier one.
      const hash = await sender
        .send({ to, data, subject: "last", terms: randomUUID() })
        .catch(async (error: unknown) => {
          // A receipt does not say why a transaction was reverted. The same call, tried now, does.
          await client.call({ account: account.address, to, data });
          throw error;
        });
      return client.getTransactionReceipt({ hash });
    }).catch(throwAsMandateError);
  }
}

export function addressOf(name: string, text = ""): EvmAddress {
  const address = text.trim();
  if (!address) throw new SetupError(`${name} is not set.`);
  if (isAddress(address)) return getAddress(address);
  throw new SetupError(`${name} must be an address: 0x and 40 hex digits, in lower case or with a valid checksum.`);
}
