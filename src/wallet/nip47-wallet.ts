import { type Cancel, SECOND } from "../base/clock.js";
import { type Fields, fieldsOf } from "../base/json.js";
import { type Nip47Method, notSentError, readInvoiceField, readPayResult, readTransaction } from "./nip47.js";
import { isMsats } from "./untrusted.js";
import {
  type Invoice,
  type InvoiceParams,
  OutcomeUnknown,
  type PaymentLookup,
  type PayResult,
  type SettledPayment,
  type Wallet,
  type WalletInfo,
  WalletRefusal,
} from "./wallet.js";

const REPLY_TIMEOUT = 15 * SECOND;
/** Longer than for other commands, since finding a route takes time. */
const PAYMENT_TIMEOUT = 55 * SECOND;

/** Implements `Wallet` with NIP-47's commands. A subclass carries them: over relays, or straight to a play bank. */
export abstract class Nip47Wallet implements Wallet {
  abstract readonly id: string;
  readonly #listeners = new Set<(payment: SettledPayment) => void>();
  readonly #pending = new Set<AbortController>();
  #closed = false;

  async makeInvoice({ msats, description, ttl }: InvoiceParams, signal?: AbortSignal): Promise<Invoice> {
    const params = { amount: msats, description, expiry: Math.ceil(ttl / SECOND) };
    const invoice = readInvoiceField(await this.#call("make_invoice", params, signal)) ?? malformed("make_invoice");
    if (invoice.msats === msats) return invoice;
    throw new WalletRefusal(
      "OTHER",
      `Asked for ${msats} msats, the wallet made an invoice for ${invoice.msats}. It may need whole sats: multiples of 1000.`,
    );
  }

  async lookup(hash: string, signal?: AbortSignal): Promise<PaymentLookup> {
    try {
      const result = await this.#call("lookup_invoice", { payment_hash: hash }, signal);
      return (result.payment_hash === hash && readTransaction(result)) || malformed("lookup_invoice");
    } catch (error) {
      if (error instanceof WalletRefusal && error.code === "NOT_FOUND") return { state: "unknown" };
      throw error;
    }
  }

  async pay(bolt11: string, signal?: AbortSignal): Promise<PayResult> {
    const paid = readPayResult(await this.#call("pay_invoice", { invoice: bolt11 }, signal));
    return paid.preimage ? paid : malformed("pay_invoice");
  }

  onSettled(listener: (payment: SettledPayment) => void): Cancel {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  async info(signal?: AbortSignal): Promise<WalletInfo> {
    const { methods, notifications } = await this.#call("get_info", {}, signal);
    return {
      methods: Array.isArray(methods) ? methods.filter((method) => typeof method === "string") : malformed("get_info"),
      notifies: Array.isArray(notifications) && notifications.includes("payment_received"),
    };
  }

  async balance(signal?: AbortSignal): Promise<number> {
    const { balance } = await this.#call("get_balance", {}, signal);
    return isMsats(balance) ? balance : malformed("get_balance");
  }

  close(): void {
    this.#closed = true;
    this.#listeners.clear();
    for (const wait of this.#pending) wait.abort();
  }

  /** Sends a command and returns its result. Rejects with a WalletRefusal or an OutcomeUnknown. */
  protected abstract request(
    method: Nip47Method,
    params: Fields,
    timeout: number,
    signal: AbortSignal,
  ): Promise<Fields>;

  // This does not use AbortSignal.any, which on Node 20 leaks a little memory on each use of a long-lived signal.
  async #call(method: Nip47Method, params: Fields, signal?: AbortSignal): Promise<Fields> {
    if (this.#closed || signal?.aborted)
      throw notSentError(method, this.#closed ? "it is closed" : "the wait was ended");
    const wait = new AbortController();
    const end = (): void => wait.abort();
    this.#pending.add(wait);
    signal?.addEventListener("abort", end);
    try {
      return await this.request(
        method,
        params,
        method === "pay_invoice" ? PAYMENT_TIMEOUT : REPLY_TIMEOUT,
        wait.signal,
      );
    } finally {
      this.#pending.delete(wait);
      signal?.removeEventListener("abort", end);
    }
  }

  /** A subclass calls this with each notification from the wallet. */
  protected handleNotification({ notification_type: type, notification }: Fields): void {
    const found = type === "payment_received" ? readTransaction(fieldsOf(notification)) : undefined;
    if (found?.state !== "settled" || found.direction !== "incoming") return;
    for (const listener of this.#listeners) listener(found);
  }
}

function malformed(method: Nip47Method): never {
  throw new OutcomeUnknown(`The wallet's reply to ${method} does not follow NIP-47.`);
}
