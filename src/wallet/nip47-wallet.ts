import { type Cancel, SECOND } from "../base/clock.js";
import { type Fields, fieldsOf } from "../base/json.js";
import { isMsats } from "./foreign.js";
import { invoiceOf, type Method, notSent, readPaid, readTransaction } from "./nip47.js";
import {
  type Invoice,
  type InvoiceOrder,
  type Lookup,
  OutcomeUnknown,
  type Paid,
  type Settlement,
  type Wallet,
  type WalletInfo,
  WalletRefusal,
} from "./wallet.js";

const REPLY_TIMEOUT = 15 * SECOND;
/** Finding a route takes time. This stays under the 60 s at which the SDK gives up. */
const PAYMENT_TIMEOUT = 55 * SECOND;

/** A wallet that speaks NIP-47's commands, however they are carried. */
export abstract class Nip47Wallet implements Wallet {
  abstract readonly id: string;
  readonly #listeners = new Set<(settlement: Settlement) => void>();
  readonly #waits = new Set<AbortController>();
  #closed = false;

  async makeInvoice({ msats, description, life }: InvoiceOrder, signal?: AbortSignal): Promise<Invoice> {
    const params = { amount: msats, description, expiry: Math.ceil(life / SECOND) };
    const invoice = invoiceOf(await this.#ask("make_invoice", params, signal)) ?? garbled("make_invoice");
    if (invoice.msats === msats) return invoice;
    throw new WalletRefusal(
      "OTHER",
      `Asked for ${msats} msats, the wallet made an invoice for ${invoice.msats}. It may need whole sats: multiples of 1000.`,
    );
  }

  async lookup(hash: string, signal?: AbortSignal): Promise<Lookup> {
    try {
      const result = await this.#ask("lookup_invoice", { payment_hash: hash }, signal);
      return (result.payment_hash === hash && readTransaction(result)) || garbled("lookup_invoice");
    } catch (error) {
      if (error instanceof WalletRefusal && error.code === "NOT_FOUND") return { state: "unknown" };
      throw error;
    }
  }

  async pay(bolt11: string, signal?: AbortSignal): Promise<Paid> {
    const paid = readPaid(await this.#ask("pay_invoice", { invoice: bolt11 }, signal));
    return paid.preimage ? paid : garbled("pay_invoice");
  }

  onSettled(listener: (settlement: Settlement) => void): Cancel {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  async info(signal?: AbortSignal): Promise<WalletInfo> {
    const { methods, notifications } = await this.#ask("get_info", {}, signal);
    return {
      methods: Array.isArray(methods) ? methods.filter((method) => typeof method === "string") : garbled("get_info"),
      notifies: Array.isArray(notifications) && notifications.includes("payment_received"),
    };
  }

  async balance(signal?: AbortSignal): Promise<number> {
    const { balance } = await this.#ask("get_balance", {}, signal);
    return isMsats(balance) ? balance : garbled("get_balance");
  }

  close(): void {
    this.#closed = true;
    this.#listeners.clear();
    for (const wait of this.#waits) wait.abort();
  }

  /** Gives the command's result. */
  protected abstract exchange(method: Method, params: Fields, timeout: number, signal: AbortSignal): Promise<Fields>;

  // AbortSignal.any would do, but on Node 20 it leaks a little on each use of a long-lived signal.
  async #ask(method: Method, params: Fields, signal?: AbortSignal): Promise<Fields> {
    if (this.#closed || signal?.aborted) throw notSent(method, this.#closed ? "it is closed" : "the wait was ended");
    const wait = new AbortController();
    const end = (): void => wait.abort();
    this.#waits.add(wait);
    signal?.addEventListener("abort", end);
    try {
      return await this.exchange(
        method,
        params,
        method === "pay_invoice" ? PAYMENT_TIMEOUT : REPLY_TIMEOUT,
        wait.signal,
      );
    } finally {
      this.#waits.delete(wait);
      signal?.removeEventListener("abort", end);
    }
  }

  protected notified({ notification_type: type, notification }: Fields): void {
    const found = type === "payment_received" ? readTransaction(fieldsOf(notification)) : undefined;
    if (found?.state !== "settled" || found.direction !== "incoming") return;
    for (const listener of this.#listeners) listener(found);
  }
}

function garbled(method: Method): never {
  throw new OutcomeUnknown(`The wallet's reply to ${method} does not follow NIP-47.`);
}
