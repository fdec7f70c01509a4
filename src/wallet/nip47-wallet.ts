import { LRUCache } from "lru-cache";
import { type Cancel, type Clock, SECOND, sleep } from "../base/clock.js";
import { type Fields, fieldsOf } from "../base/json.js";
import { RecentSet } from "../base/recent-set.js";
import { WalletHistory } from "./history.js";
import { LookupPacer } from "./lookup-pacer.js";
import { malformedReply, type Nip47Method, type Nip47Result, notSentError, readInvoiceField } from "./nip47.js";
import { judgeLookup, paidEntry } from "./payment-proof.js";
import { looksPaid, provenPreimage, readTransaction, toSettledPayment, type WalletTransaction } from "./transaction.js";
import { isMsats } from "./untrusted.js";
import {
  type Invoice,
  type InvoiceParams,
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
/** How many notified payments, and how many refused ones, are remembered. */
const REMEMBERED = 1000;

/** Implements `Wallet` with NIP-47's commands. A subclass carries them: over relays, or straight to a play bank. */
export abstract class Nip47Wallet implements Wallet {
  abstract readonly id: string;
  /** Whoever looks invoices up in the background must keep to this. */
  readonly pacer: LookupPacer;
  readonly history: WalletHistory;
  /** The incoming payments that the wallet has notified us of, by hash. */
  readonly #notified = new LRUCache<string, SettledPayment>({ max: REMEMBERED });
  /** The hashes of the payments that the wallet has answered with an error. */
  readonly #payRefused = new RecentSet(REMEMBERED);
  /** The hashes that `mayRepeat` has allowed. A refusal of the repeat says nothing of the first payment. */
  readonly #repeated = new RecentSet(REMEMBERED);
  readonly #listeners = new Set<(payment: SettledPayment) => void>();
  readonly #pending = new Set<AbortController>();
  #closed = false;

  constructor(clock: Clock) {
    this.pacer = new LookupPacer(clock);
    this.history = new WalletHistory({
      list: async (query, signal) => (await this.#call("list_transactions", query, signal)).result,
      pause: (signal) => this.#untilClosed(signal, (wait) => sleep(clock, this.pacer.delay, wait)),
    });
  }

  /** Returns a proof, for a pool, that this node has the wallet's secret. It does not reveal the secret. */
  abstract proofFor(node: string): string;

  async makeInvoice({ msats, description, ttl }: InvoiceParams, signal?: AbortSignal): Promise<Invoice> {
    const params = { amount: msats, description, expiry: Math.ceil(ttl / SECOND) };
    const { result } = await this.#call("make_invoice", params, signal);
    const invoice = readInvoiceField(result) ?? malformedReply("make_invoice");
    if (invoice.msats === msats) return invoice;
    throw new WalletRefusal(
      "OTHER",
      `Asked for ${msats} msats, the wallet made an invoice for ${invoice.msats}. It may need whole sats: multiples of 1000.`,
    );
  }

  async lookup(hash: string, signal?: AbortSignal): Promise<PaymentLookup> {
    const reply = await this.#lookUp(hash, signal);
    if (!reply) return { state: "unknown" };
    return judgeLookup(reply.found, {
      walletTime: reply.walletTime,
      payRefused: this.#payRefused.has(hash),
      history: (inFlight) => this.history.search(reply.found, signal, inFlight),
    });
  }

  /**
   * Returns a payment only if this very account has received it. Use this for an invoice that we did not make, such as
   * a zap's: a lookup may show the invoices of a custodian's other accounts.
   */
  async received(hash: string, signal?: AbortSignal): Promise<SettledPayment | undefined> {
    const notified = this.#notified.get(hash);
    if (notified) return notified;
    const reply = await this.#lookUp(hash, signal);
    if (!reply || !looksPaid(reply.found)) return undefined;
    const paid = paidEntry((await this.history.search(reply.found, signal)) ?? []);
    return paid?.direction === "incoming" ? paid : undefined;
  }

  /**
   * Whether a payment that a lookup shows as open has probably failed, as Electrum's has if the history does not list it
   * as in flight. That is no proof, so it allows only that the same invoice is sent again, which can be paid only once.
   */
  async mayRepeat(hash: string, signal?: AbortSignal): Promise<boolean> {
    const found = (await this.#lookUp(hash, signal))?.found;
    if (found?.direction !== "outgoing" || found.state || found.dated) return false;
    if ((await this.history.search(found, signal, true))?.length !== 0) return false;
    this.#repeated.add(hash);
    return true;
  }

  async pay(bolt11: string, signal?: AbortSignal): Promise<PayResult> {
    const hash = readInvoiceField({ invoice: bolt11 })?.hash ?? "";
    this.#payRefused.delete(hash);
    const { result } = await this.#call("pay_invoice", { invoice: bolt11 }, signal).catch((error: unknown) => {
      const refused = error instanceof WalletRefusal && error.code === "PAYMENT_FAILED";
      if (refused && !this.#repeated.has(hash)) this.#payRefused.add(hash);
      throw error;
    });
    if (!result.preimage) malformedReply("pay_invoice");
    // A reply of success is final even if its preimage is not real, as when the payment stayed with one custodian.
    const preimage = provenPreimage(result.preimage, hash);
    if (isMsats(result.fees_paid)) return { preimage, feeMsats: result.fees_paid };
    // Most wallets tell the fee only in a lookup. The money has gone, so the caller's signal does not stop this.
    const reply = await this.#lookUp(hash).catch(() => undefined);
    if (!reply) return { preimage, feeMsats: 0, feeUnknown: true };
    return { preimage, feeMsats: reply.found.direction === "outgoing" ? reply.found.feeMsats : 0 };
  }

  onSettled(listener: (payment: SettledPayment) => void): Cancel {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  async info(signal?: AbortSignal): Promise<WalletInfo> {
    const { methods, notifications } = (await this.#call("get_info", {}, signal)).result;
    return {
      methods: Array.isArray(methods)
        ? methods.filter((method) => typeof method === "string")
        : malformedReply("get_info"),
      notifies: Array.isArray(notifications) && notifications.includes("payment_received"),
    };
  }

  async balance(signal?: AbortSignal): Promise<number> {
    const { balance } = (await this.#call("get_balance", {}, signal)).result;
    return isMsats(balance) ? balance : malformedReply("get_balance");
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
  ): Promise<Nip47Result>;

  /** Returns what the wallet says of a hash, or `undefined` if it has no record of it. */
  async #lookUp(
    hash: string,
    signal?: AbortSignal,
  ): Promise<{ found: WalletTransaction; walletTime: number } | undefined> {
    try {
      const { result, walletTime } = await this.#call("lookup_invoice", { payment_hash: hash }, signal);
      const found = readTransaction(result);
      return found?.hash === hash ? { found, walletTime } : malformedReply("lookup_invoice");
    } catch (error) {
      if (error instanceof WalletRefusal && error.code === "NOT_FOUND") return undefined;
      throw error;
    }
  }

  async #call(method: Nip47Method, params: Fields, signal?: AbortSignal): Promise<Nip47Result> {
    if (this.#closed || signal?.aborted)
      throw notSentError(method, this.#closed ? "it is closed" : "the wait was ended");
    try {
      const timeout = method === "pay_invoice" ? PAYMENT_TIMEOUT : REPLY_TIMEOUT;
      const reply = await this.#untilClosed(signal, (wait) => this.request(method, params, timeout, wait));
      this.pacer.accepted();
      return reply;
    } catch (error) {
      const code = error instanceof WalletRefusal && error.code;
      if (code === "RATE_LIMITED") this.pacer.refused();
      else if (code !== "NOT_SENT") this.pacer.accepted();
      throw error;
    }
  }

  /**
   * Runs `work` with a signal that aborts with the caller's, or when the wallet closes. It does not use AbortSignal.any,
   * which on Node 20 leaks a little memory on each use of a long-lived signal.
   */
  async #untilClosed<Result>(
    signal: AbortSignal | undefined,
    work: (wait: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const wait = new AbortController();
    const end = (): void => wait.abort();
    this.#pending.add(wait);
    signal?.addEventListener("abort", end);
    try {
      return await work(wait.signal);
    } finally {
      this.#pending.delete(wait);
      signal?.removeEventListener("abort", end);
    }
  }

  /** A subclass calls this with each notification from the wallet. */
  protected handleNotification({ notification_type: type, notification }: Fields): void {
    const found = type === "payment_received" ? readTransaction(fieldsOf(notification)) : undefined;
    const paid = found?.direction === "incoming" && (found.state ?? "settled") === "settled" && toSettledPayment(found);
    if (!paid) return;
    this.#notified.set(paid.hash, paid);
    for (const listener of this.#listeners) listener(paid);
  }
}
