import {
  BaseError,
  formatEther,
  keccak256,
  type LocalAccount,
  type PublicClient,
  parseEther,
  type TransactionReceipt,
  TransactionReceiptNotFoundError,
} from "viem";
import { MINUTE, SECOND, sleep } from "../../../base/clock.js";
import { JobError, messageOf } from "../../../base/errors.js";
import type { AgentRuntime } from "../../agent-runtime.js";
import type { Hex } from "../options.js";

const POLL_INTERVAL = SECOND;
const MINING_TIMEOUT = 2 * MINUTE;

export interface ContractCall {
  to: Hex;
  data: Hex;
  /** What it is about, and what it says of that. To say the same again sends nothing. */
  subject: string;
  terms: string;
}

interface Pending extends Pick<ContractCall, "subject" | "terms"> {
  signed: Hex;
  nonce: number;
}

interface Done {
  terms: string;
  hash: Hex;
}

export interface TransactionSenderDeps {
  client: PublicClient;
  account: LocalAccount;
  chainId: number;
  /** In ETH. */
  maxFee: number;
  runtime: AgentRuntime;
}

/**
 * Sends each transaction at most once. It is signed and stored before it is sent, and nothing else is signed until it
 * is settled. After a crash those very bytes go out again, and their nonce lets the chain take them only once.
 */
export class TransactionSender {
  readonly #deps: TransactionSenderDeps;
  readonly #prefix: string;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(parts: TransactionSenderDeps) {
    this.#deps = parts;
    this.#prefix = `transaction:${parts.chainId}:${parts.account.address}`;
  }

  /** Gives the hash once it is mined. `check` sees what earlier transactions did, and throws to stop this one. */
  send(call: ContractCall, check?: () => Promise<void>): Promise<Hex> {
    const sent = this.#turn.then(async () => {
      const { values } = this.#deps.runtime.store;
      const earlier = await values.get<Pending>(this.#prefix);
      if (earlier) await this.#settle(earlier);
      await check?.();
      const done = await values.get<Done>(`${this.#prefix}:${call.subject}`);
      if (done?.terms === call.terms) return done.hash;
      const pending = await this.#sign(call);
      await values.set(this.#prefix, pending);
      const hash = keccak256(pending.signed);
      if (await this.#settle(pending)) return hash;
      throw new JobError(`The transaction ${hash} was reverted or replaced, and had no effect.`);
    });
    this.#turn = sent.catch(() => {});
    return sent;
  }

  /** Sends again what a crash has left open, and waits for no block. The next `send` learns how it went. */
  async resend(): Promise<void> {
    const pending = await this.#deps.runtime.store.values.get<Pending>(this.#prefix);
    if (pending) await this.#broadcast(pending.signed);
  }

  /** Gives the node's objection, if any. It refuses what it has already, so only the chain can tell how it went. */
  #broadcast(signed: Hex): Promise<string> {
    return this.#deps.client.sendRawTransaction({ serializedTransaction: signed }).then(
      () => "",
      (error) => ` The node said: ${safeMessageOf(error)}`,
    );
  }

  async #sign({ to, data, subject, terms }: ContractCall): Promise<Pending> {
    const { client, account, chainId, maxFee } = this.#deps;
    const { address } = account;
    const [estimate, fees, balance, nonce] = await Promise.all([
      client.estimateGas({ account: address, to, data, prepare: false }),
      client.estimateFeesPerGas(),
      client.getBalance({ address }),
      client.getTransactionCount({ address, blockTag: "pending" }),
    ]);
    // What others do before it is mined can make it dearer.
    const gas = (estimate * 6n) / 5n;
    const cost = gas * fees.maxFeePerGas;
    if (cost > parseEther(maxFee.toFixed(18))) {
      throw new JobError(
        `Gas may cost ${formatEther(cost)} ETH, which is over maxFee (${maxFee} ETH). Try again later.`,
      );
    }
    if (cost > balance) {
      throw new JobError(`Insufficient ETH for gas (need ${formatEther(cost)} ETH). Please fund wallet ${address}.`);
    }
    return { subject, terms, nonce, signed: await account.signTransaction({ chainId, to, data, gas, nonce, ...fees }) };
  }

  /** Whether it took effect. Throws while that is open, and the record then stays. */
  async #settle({ signed, nonce, subject, terms }: Pending): Promise<boolean> {
    const { client, account, runtime } = this.#deps;
    const { store, clock, closing } = runtime;
    const hash = keccak256(signed);
    const remark = await this.#broadcast(signed);
    const deadline = clock.now() + MINING_TIMEOUT;
    let receipt = await this.#receipt(hash);
    while (!receipt) {
      const late = clock.now() >= deadline;
      // Another transaction has its nonce. An endpoint that only lags looks the same for a while, hence the wait.
      const replaced = late && (await client.getTransactionCount({ address: account.address })) > nonce;
      await sleep(clock, POLL_INTERVAL, closing);
      receipt = await this.#receipt(hash);
      if (receipt || replaced) break;
      if (late || closing.aborted) {
        throw new JobError(`The transaction ${hash} is not mined yet. Ask again: it will not be made twice.${remark}`);
      }
    }
    const succeeded = receipt?.status === "success";
    if (succeeded) await store.values.set(`${this.#prefix}:${subject}`, { terms, hash });
    await store.values.take(this.#prefix);
    return succeeded;
  }

  #receipt(hash: Hex): Promise<TransactionReceipt | undefined> {
    return this.#deps.client.getTransactionReceipt({ hash }).catch((error) => {
      if (error instanceof TransactionReceiptNotFoundError) return undefined;
      throw error;
    });
  }
}

/** viem's whole message quotes the endpoint's URL, which often holds an API key. */
export function safeMessageOf(error: unknown): string {
  return error instanceof BaseError ? [error.shortMessage, error.details].filter(Boolean).join(" ") : messageOf(error);
}
