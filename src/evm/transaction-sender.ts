import {
  BaseError,
  formatEther,
  type Hex,
  keccak256,
  type LocalAccount,
  type PublicClient,
  parseEther,
  type TransactionReceipt,
  TransactionReceiptNotFoundError,
} from "viem";
import { type Clock, MINUTE, SECOND, sleep } from "../base/clock.js";
import { JobError, messageOf } from "../base/errors.js";
import { Mutex } from "../base/mutex.js";

const POLL_INTERVAL = SECOND;
const MINING_TIMEOUT = 2 * MINUTE;

export interface ContractCall {
  /** Without it, the call creates a contract. */
  to?: Hex;
  data: Hex;
  /**
   * Together these are an idempotency key: if the last successful call for a `subject` had the same `terms`, nothing is
   * sent.
   */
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

/** Where a sender keeps its records. A write must be durable when it resolves. */
export interface SenderStore {
  get<Value>(key: string): Promise<Value | undefined>;
  set(key: string, value: unknown): Promise<unknown>;
  /** Removes a value. */
  take(key: string): Promise<unknown>;
}

export interface TransactionSenderDeps {
  client: PublicClient;
  account: LocalAccount;
  chainId: number;
  /** In ETH. */
  maxFee: number;
  values: SenderStore;
  clock: Clock;
  closing: AbortSignal;
}

/**
 * Sends each transaction at most once. A transaction is signed and stored before it is sent, and no other is signed
 * until its outcome is known. After a crash the same bytes are sent again, and their nonce lets the chain accept them
 * only once.
 */
export class TransactionSender {
  readonly #deps: TransactionSenderDeps;
  readonly #prefix: string;
  readonly #mutex = new Mutex();

  constructor(deps: TransactionSenderDeps) {
    this.#deps = deps;
    this.#prefix = `transaction:${deps.chainId}:${deps.account.address}`;
  }

  /**
   * Returns the hash once the transaction is mined. `check` runs after all earlier ones have ended, and throws to stop
   * this one.
   */
  send(call: ContractCall, check?: () => Promise<void>): Promise<Hex> {
    return this.#mutex.run(async () => {
      const { values } = this.#deps;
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
  }

  /** The receipt of the last successful call for a subject, if the endpoint still has it. */
  async lastReceipt(subject: string): Promise<TransactionReceipt | undefined> {
    const done = await this.#deps.values.get<Done>(`${this.#prefix}:${subject}`);
    return done && this.#receipt(done.hash);
  }

  /**
   * Broadcasts a transaction that a crash left pending, without waiting for a block. The next `send` learns its
   * outcome.
   */
  async resend(): Promise<void> {
    const pending = await this.#deps.values.get<Pending>(this.#prefix);
    if (pending) await this.#broadcast(pending.signed);
  }

  /**
   * Returns the node's error, or an empty text. A node also refuses a transaction that it has already, so an error does
   * not mean that the transaction failed.
   */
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
    // A margin of 20%, because other transactions can make this one more expensive before it is mined.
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

  /**
   * Waits for a transaction, and returns whether it succeeded. If that is still unknown, it throws and keeps the
   * record.
   */
  async #settle({ signed, nonce, subject, terms }: Pending): Promise<boolean> {
    const { client, account, values, clock, closing } = this.#deps;
    const hash = keccak256(signed);
    const nodeError = await this.#broadcast(signed);
    const deadline = clock.monotonic() + MINING_TIMEOUT;
    let receipt = await this.#receipt(hash);
    while (!receipt) {
      const late = clock.monotonic() >= deadline;
      // If the nonce is used and there is no receipt, another transaction replaced this one. An endpoint that lags
      // looks the same for a while, so this is checked only after the deadline.
      const replaced = late && (await client.getTransactionCount({ address: account.address })) > nonce;
      await sleep(clock, POLL_INTERVAL, closing);
      receipt = await this.#receipt(hash);
      if (receipt || replaced) break;
      if (late || closing.aborted) {
        throw new JobError(
          `The transaction ${hash} is not mined yet. Ask again: it will not be made twice.${nodeError}`,
        );
      }
    }
    const succeeded = receipt?.status === "success";
    if (succeeded) await values.set(`${this.#prefix}:${subject}`, { terms, hash });
    await values.take(this.#prefix);
    return succeeded;
  }

  #receipt(hash: Hex): Promise<TransactionReceipt | undefined> {
    return this.#deps.client.getTransactionReceipt({ hash }).catch((error) => {
      if (error instanceof TransactionReceiptNotFoundError) return undefined;
      throw error;
    });
  }
}

/** An error's message without the endpoint's URL. viem's full message quotes that URL, which often holds an API key. */
export function safeMessageOf(error: unknown): string {
  return error instanceof BaseError ? [error.shortMessage, error.details].filter(Boolean).join(" ") : messageOf(error);
}
