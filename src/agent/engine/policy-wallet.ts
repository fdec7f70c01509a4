import type { Clock } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { Mutex } from "../../base/mutex.js";
import type { Spending } from "../../client/options.js";
import { dialTrusted } from "../../relay-client/dial.js";
import type { Attempts } from "../../wallet/attempts.js";
import { Budget } from "../../wallet/budget.js";
import { FileAttempts } from "../../wallet/file-attempts.js";
import { readInvoice } from "../../wallet/invoice.js";
import { parseNwc } from "../../wallet/nwc-url.js";
import { NwcWallet } from "../../wallet/nwc-wallet.js";
import { type PayResult, type Wallet, WalletRefusal } from "../../wallet/wallet.js";
import type { Cause } from "../core/action.js";
import type { ActionPolicy } from "./action-policy.js";

/** One action that may pay. */
export interface Spender {
  /** Is passed explicitly, because a payment starts in a socket's callback, where the current cause is another. */
  cause: Cause;
  /** The most that all the action's calls may pay, in millisats. Without it, each call is capped by its announced price. */
  price?: number;
  budget: Pick<ActionPolicy, "reserve" | "adjust">;
  /** Is called with the amount of a payment that the policy has refused. */
  onRefused?(msats: number): void;
  /** Is called with each change in what the action has spent. */
  record(msats: number): Promise<void>;
}

export interface PolicyWalletDeps {
  /** A Nostr Wallet Connect URL, or a wallet that the caller owns and closes. */
  wallet: string | Wallet | undefined;
  /** The file that records payment attempts, so that no invoice is paid twice. */
  attemptsFile: string;
  clock: Clock;
  log: Logger;
}

/** Wraps the agent's wallet, so that every payment is checked against the policy and recorded for its action. */
export class PolicyWallet {
  readonly #wallet: Wallet | undefined;
  readonly #ownsWallet: boolean;
  readonly #attempts: Attempts;
  /** A fee is known only afterwards. Payments go one at a time, so that only the last fee can pass the day's limit. */
  readonly #paying = new Mutex();

  constructor({ wallet, attemptsFile, clock, log }: PolicyWalletDeps) {
    this.#wallet =
      typeof wallet === "string" ? new NwcWallet(parseNwc(wallet), { dial: dialTrusted, clock, log }) : wallet;
    this.#ownsWallet = this.#wallet !== wallet;
    this.#attempts = new FileAttempts(attemptsFile);
  }

  /** The client options with which one action pays. The wallet itself enforces the limit, so no `budget` can raise it. */
  spendingFor(spender: Spender): Spending {
    const real = this.#wallet;
    const allowance = new Budget(spender.price ?? Number.MAX_SAFE_INTEGER);
    const wallet: Wallet | undefined = real && {
      id: real.id,
      pay: (bolt11, signal) => this.#paying.run(() => payWithinBudget(real, spender, allowance, bolt11, signal)),
      makeInvoice: (order, signal) => real.makeInvoice(order, signal),
      lookup: (hash, signal) => real.lookup(hash, signal),
      onSettled: (listener) => real.onSettled(listener),
      info: (signal) => real.info(signal),
      balance: (signal) => real.balance(signal),
      close() {},
    };
    return { wallet, budget: spender.price ?? new Budget(Number.MAX_SAFE_INTEGER), attempts: this.#attempts };
  }

  close(): void {
    if (this.#ownsWallet) this.#wallet?.close();
  }
}

async function payWithinBudget(
  wallet: Wallet,
  spender: Spender,
  allowance: Budget,
  bolt11: string,
  signal?: AbortSignal,
): Promise<PayResult> {
  const { cause, budget, record, onRefused } = spender;
  const reserve = async (): Promise<number> => {
    const { msats } = readInvoice(bolt11);
    if (msats > allowance.left) throw new Error(`The action may pay only ${allowance.left} msats more (its price).`);
    await budget.reserve(msats, cause).catch((error: unknown) => {
      onRefused?.(msats);
      throw error;
    });
    allowance.count(bolt11, msats);
    await record(msats);
    return msats;
  };
  const adjust = (change: number): Promise<void> => budget.adjust(change).then(() => record(change));
  const msats = await reserve().catch((error: unknown) => {
    throw new WalletRefusal("NOT_SENT", messageOf(error));
  });
  const paid = await wallet.pay(bolt11, signal).catch(async (error: unknown) => {
    if (!(error instanceof WalletRefusal)) throw error;
    // NIP-47 allows this code for a time-out, after which the payment can still arrive, so the amount stays reserved.
    if (error.code !== "PAYMENT_FAILED") {
      allowance.count(bolt11, 0);
      await adjust(-msats);
    }
    // A wallet's message may reveal its balance, so strangers do not get it.
    throw cause.trusted ? error : new WalletRefusal(error.code, "The wallet did not pay.");
  });
  await adjust(paid.feeMsats);
  return paid;
}
