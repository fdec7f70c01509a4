import { hash as digest, randomUUID } from "node:crypto";
import { type Cancel, type Clock, SECOND, toSeconds } from "../../base/clock.js";
import { hashOfDescription } from "../../wallet/invoice.js";
import { isMsats } from "../../wallet/untrusted.js";
import { type Invoice, type InvoiceParams, type PaymentDirection, WalletRefusal } from "../../wallet/wallet.js";
import { encodeInvoice, MAX_DESCRIPTION_BYTES } from "./encode-invoice.js";

export interface PlayBankOptions {
  clock: Clock;
  /** The same seed gives the same keys and invoices. Random by default. */
  seed?: string;
  /** The routing fee for an amount. By default there is none. */
  fee?: (msats: number) => number;
}

/** A payment between two accounts of a `PlayBank`. */
export interface PlayPayment {
  /** The invoice that was paid. */
  invoice: Invoice;
  /** The proof of payment, in hex. */
  preimage: string;
  /** The account that paid. */
  from: string;
  /** The account that was paid. */
  to: string;
  /** The fee that the payer was charged on top, in millisats. */
  feeMsats: number;
  /** When it was paid, in milliseconds since the epoch. */
  at: number;
}

/** An invoice as one account sees it. */
export interface PlayRecord {
  direction: PaymentDirection;
  invoice: Invoice;
  payment?: PlayPayment;
}

/**
 * A simulated Lightning network of play money, with named accounts. The bank itself never fails: `PlayFaults` injects
 * faults between it and a wallet's user.
 *
 * @example
 * ```ts
 * import { startNetwork } from "openagents-node/testing";
 *
 * const { bank, close } = await startNetwork();
 * bank.deposit("customer", 21_000);
 * console.log(bank.balance("customer"), bank.payments);
 * await close();
 * ```
 */
export class PlayBank {
  /** @internal */
  readonly clock: Clock;
  readonly #seed: string;
  readonly #fee: (msats: number) => number;
  readonly #balances = new Map<string, number>();
  readonly #issued = new Map<string, { invoice: Invoice; to: string; preimage: string; payment?: PlayPayment }>();
  readonly #hashes = new Map<string, string>();
  readonly #payments: PlayPayment[] = [];
  readonly #repeats: string[] = [];
  readonly #listeners = new Set<(payment: PlayPayment) => void>();

  /** @internal */
  constructor({ clock, seed = randomUUID(), fee = () => 0 }: PlayBankOptions) {
    this.clock = clock;
    this.#seed = seed;
    this.#fee = fee;
  }

  /** Every payment made, oldest first. */
  get payments(): readonly PlayPayment[] {
    return this.#payments;
  }

  /**
   * The hash of each invoice that its payer tried to pay again. The bank refuses that, but a real wallet might not.
   * @internal
   */
  get repeats(): readonly string[] {
    return this.#repeats;
  }

  /** Adds millisats to an account, which is opened if need be. */
  deposit(account: string, msats = 0): void {
    if (!isMsats(msats)) throw new RangeError(`A deposit must be a whole number of millisats, not ${msats}.`);
    this.#balances.set(account, (this.#balances.get(account) ?? 0) + msats);
  }

  /** @internal */
  has(account: string): boolean {
    return this.#balances.has(account);
  }

  /** Returns an account's balance in millisats. Throws if there is no such account. */
  balance(account: string): number {
    const balance = this.#balances.get(account);
    if (balance === undefined) throw new WalletRefusal("UNAUTHORIZED", `There is no account ${account}.`);
    return balance;
  }

  /**
   * Derives 32 bytes from the seed and a label.
   * @internal
   */
  secret(label: string): Buffer {
    return digest("sha256", `${this.#seed}/${label}`, "buffer");
  }

  /**
   * Creates an invoice. It holds only the description's hash if `hashed` is true or the description is too long.
   * @internal
   */
  issue(to: string, { msats, description, ttl }: InvoiceParams, hashed = false): Invoice {
    this.balance(to);
    if (!isMsats(msats) || msats === 0) throw new WalletRefusal("OTHER", "The amount must be a whole number above 0.");
    if (!(ttl > 0 && Number.isSafeInteger(Math.ceil(ttl))))
      throw new WalletRefusal("OTHER", "The expiry must be above 0.");
    const preimage = this.secret(`preimage/${this.#issued.size}`);
    const createdAt = toSeconds(this.clock.now()) * SECOND;
    const terms = {
      hash: digest("sha256", preimage),
      msats,
      createdAt,
      expiresAt: createdAt + Math.ceil(ttl / SECOND) * SECOND,
      ...(hashed || Buffer.byteLength(description) > MAX_DESCRIPTION_BYTES
        ? { descriptionHash: hashOfDescription(description) }
        : { description }),
    };
    const invoice = { bolt11: encodeInvoice(terms, this.secret(`node/${to}`)), ...terms };
    this.#issued.set(invoice.hash, { invoice, to, preimage: preimage.toString("hex") });
    this.#hashes.set(invoice.bolt11, invoice.hash);
    return invoice;
  }

  /** @internal */
  pay(from: string, bolt11: string): PlayPayment {
    const balance = this.balance(from);
    const issued = this.#issued.get(this.#hashes.get(bolt11.toLowerCase()) ?? "");
    if (!issued) throw new WalletRefusal("PAYMENT_FAILED", "No route: play money pays only this bank's invoices.");
    const { invoice, to, preimage } = issued;
    if (issued.payment?.from === from) this.#repeats.push(invoice.hash);
    if (issued.payment) throw new WalletRefusal("PAYMENT_FAILED", "The invoice is paid already.");
    if (this.clock.now() >= invoice.expiresAt) throw new WalletRefusal("PAYMENT_FAILED", "The invoice has expired.");
    const feeMsats = this.#fee(invoice.msats);
    const cost = invoice.msats + feeMsats;
    if (cost > balance)
      throw new WalletRefusal("INSUFFICIENT_BALANCE", `It costs ${cost} msats; there are ${balance}.`);

    this.#balances.set(from, balance - cost);
    this.deposit(to, invoice.msats);
    const payment = { invoice, preimage, from, to, feeMsats, at: this.clock.now() };
    issued.payment = payment;
    this.#payments.push(payment);
    for (const listener of this.#listeners) listener(payment);
    return payment;
  }

  /**
   * Returns `undefined` unless the account issued the invoice or paid it.
   * @internal
   */
  find(account: string, hash: string): PlayRecord | undefined {
    const { invoice, to, payment } = this.#issued.get(hash) ?? {};
    if (!invoice || (to !== account && payment?.from !== account)) return undefined;
    return { direction: to === account ? "incoming" : "outgoing", invoice, payment };
  }

  /** @internal */
  onPayment(listener: (payment: PlayPayment) => void): Cancel {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}
