import { messageOf } from "../../base/errors.js";
import type { Spending } from "../../client/options.js";
import { dialTrusted } from "../../relay-client/dial.js";
import type { Attempts } from "../../wallet/attempts.js";
import { FileAttempts } from "../../wallet/file-attempts.js";
import { readInvoice } from "../../wallet/invoice.js";
import { parseNwc } from "../../wallet/nwc-url.js";
import { NwcWallet } from "../../wallet/nwc-wallet.js";
import { type PayResult, type Wallet, WalletRefusal } from "../../wallet/wallet.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { Cause } from "../core/action.js";

/** One action's claim on the wallet. A payment begins on a socket's turn, where the current cause is not the action's. */
export interface Spender {
  cause: Cause;
  /** Is told of each change in what it has spent. */
  record(msats: number): Promise<void>;
}

/** The agent's wallet, behind its policy. */
export class PolicyWallet {
  readonly #runtime: AgentRuntime;
  readonly #wallet: Wallet | undefined;
  readonly #isOwn: boolean;
  readonly #attempts: Attempts;

  /** `journal` is the file that keeps an invoice from being paid twice. */
  constructor(runtime: AgentRuntime, wallet: string | Wallet | undefined, journal: string) {
    const { clock, log } = runtime;
    this.#runtime = runtime;
    this.#wallet =
      typeof wallet === "string" ? new NwcWallet(parseNwc(wallet), { dial: dialTrusted, clock, log }) : wallet;
    this.#isOwn = this.#wallet !== wallet;
    this.#attempts = new FileAttempts(journal);
  }

  /** The limit is in the wallet that it gives, so no budget that a caller names can lift it. */
  spendingFor(spender: Spender): Spending {
    const real = this.#wallet;
    const wallet: Wallet | undefined = real && {
      id: real.id,
      pay: (bolt11, signal) => this.#pay(real, spender, bolt11, signal),
      makeInvoice: (order, signal) => real.makeInvoice(order, signal),
      lookup: (hash, signal) => real.lookup(hash, signal),
      onSettled: (listener) => real.onSettled(listener),
      info: (signal) => real.info(signal),
      balance: (signal) => real.balance(signal),
      close() {},
    };
    return { wallet, budget: Number.MAX_SAFE_INTEGER, attempts: this.#attempts };
  }

  close(): void {
    if (this.#isOwn) this.#wallet?.close();
  }

  async #pay(wallet: Wallet, { cause, record }: Spender, bolt11: string, signal?: AbortSignal): Promise<PayResult> {
    const { policy } = this.#runtime;
    const reserve = async (): Promise<number> => {
      const { msats } = readInvoice(bolt11);
      await policy.reserve(msats, cause);
      await record(msats);
      return msats;
    };
    const correct = (change: number): Promise<void> => policy.correct(change).then(() => record(change));
    const msats = await reserve().catch((error: unknown) => {
      throw new WalletRefusal("NOT_SENT", messageOf(error));
    });
    const paid = await wallet.pay(bolt11, signal).catch(async (error: unknown) => {
      if (!(error instanceof WalletRefusal)) throw error;
      // NIP-47 lets this code stand for a time-out, after which a payment can still arrive.
      if (error.code !== "PAYMENT_FAILED") await correct(-msats);
      // What a wallet says, of its balance for one, is not a stranger's to hear.
      throw cause.trusted ? error : new WalletRefusal(error.code, "The wallet did not pay.");
    });
    await correct(paid.feeMsats);
    return paid;
  }
}
