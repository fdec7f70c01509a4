import { hash as digest, randomUUID } from "node:crypto";
import { type Cancel, type Clock, MINUTE, SECOND, toSeconds } from "../../base/clock.js";
import { hashOfDescription } from "../../wallet/invoice.js";
import { isMsats } from "../../wallet/untrusted.js";
import { type Invoice, type InvoiceParams, type PaymentDirection, WalletRefusal } from "../../wallet/wallet.js";
import { encodeInvoice, MAX_DESCRIPTION_BYTES } from "./encode-invoice.js";
import type { PlayRoute } from "./faults.js";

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
  /** Whether both accounts are with one custodian, which moved the money without Lightning and without a fee. */
  internal: boolean;
}

/** An invoice as one account sees it. */
export interface PlayRecord {
  direction: PaymentDirection;
  invoice: Invoice;
  preimage: string;
  payment?: PlayPayment;
  /** The state of an outgoing payment that has not arrived. */
  sending?: "in flight" | "failed";
  /** When an outgoing payment was last sent. */
  sentAt?: number;
}

interface IssuedInvoice {
  invoice: Invoice;
  to: string;
  preimage: string;
  payment?: PlayPayment;
  /** The payments of it that have not arrived, by the account that sent them. */
  senders: Map<string, { state: PlayRecord["sending"]; at: number }>;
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
  readonly #issued = new Map<string, IssuedInvoice>();
  /** The accounts that share a custodian's Lightning node. */
  readonly #sharing = new Set<string>();
  /** When each account made its requests of the last minute. */
  readonly #requests = new Map<string, number[]>();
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
    this.#issued.set(invoice.hash, { invoice, to, preimage: preimage.toString("hex"), senders: new Map() });
    this.#hashes.set(invoice.bolt11, invoice.hash);
    return invoice;
  }

  /**
   * Opens a wallet's account if need be.
   * @internal
   */
  open(account: string, { sharedNode }: { sharedNode?: boolean }): void {
    this.deposit(account);
    if (sharedNode) this.#sharing.add(account);
  }

  /**
   * Counts a request to the account's wallet. Returns false if it has had `perMinute` in the last minute.
   * @internal
   */
  admitRequest(account: string, perMinute: number): boolean {
    const now = this.clock.now();
    const recent = (this.#requests.get(account) ?? []).filter((time) => time > now - MINUTE);
    if (recent.length >= perMinute) return false;
    this.#requests.set(account, [...recent, now]);
    return true;
  }

  /** @internal */
  pay(from: string, bolt11: string): PlayPayment {
    const { issued, feeMsats } = this.#debit(from, bolt11);
    return this.#credit(from, issued, feeMsats);
  }

  /**
   * Pays over a route that may be slow or fail. Returns `undefined` if the payment is in flight.
   * @internal
   */
  send(from: string, bolt11: string, { delay = 0, fails = false }: PlayRoute = {}): PlayPayment | undefined {
    const { issued, feeMsats } = this.#debit(from, bolt11);
    const at = this.clock.now();
    const arrive = (): PlayPayment | undefined => {
      if (!fails && !issued.payment) return this.#credit(from, issued, feeMsats);
      this.deposit(from, issued.invoice.msats + feeMsats);
      issued.senders.set(from, { state: "failed", at });
      return undefined;
    };
    if (this.#isInternal(from, issued.to)) return this.#credit(from, issued, feeMsats);
    if (delay > 0) {
      issued.senders.set(from, { state: "in flight", at });
      this.clock.after(delay, arrive);
      return undefined;
    }
    const payment = arrive();
    if (payment) return payment;
    throw new WalletRefusal("PAYMENT_FAILED", "No route was found.");
  }

  /**
   * Returns `undefined` unless the account issued the invoice, shares a node with its issuer, or has tried to pay it.
   * @internal
   */
  find(account: string, hash: string): PlayRecord | undefined {
    const issued = this.#issued.get(hash);
    if (!issued) return undefined;
    const incoming = issued.to === account || this.#isInternal(account, issued.to);
    return incoming ? incomingRecord(issued) : outgoingRecord(issued, account);
  }

  /**
   * Returns the account's own invoices and payments that have changed since a time, newest invoice first.
   * @internal
   */
  history(account: string, since: number): PlayRecord[] {
    return [...this.#issued.values()].reverse().flatMap((issued) => {
      if ((issued.payment?.at ?? issued.senders.get(account)?.at ?? issued.invoice.createdAt) < since) return [];
      const records = [issued.to === account ? incomingRecord(issued) : undefined, outgoingRecord(issued, account)];
      return records.filter((record) => record !== undefined);
    });
  }

  #isInternal(from: string, to: string): boolean {
    return this.#sharing.has(from) && this.#sharing.has(to);
  }

  /** Checks that an account can pay an invoice, and takes the amount and the fee from it. */
  #debit(from: string, bolt11: string): { issued: IssuedInvoice; feeMsats: number } {
    const balance = this.balance(from);
    const issued = this.#issued.get(this.#hashes.get(bolt11.toLowerCase()) ?? "");
    if (!issued) throw new WalletRefusal("PAYMENT_FAILED", "No route: play money pays only this bank's invoices.");
    const { invoice, to, payment, senders } = issued;
    const inFlight = senders.get(from)?.state === "in flight";
    if (payment?.from === from || inFlight) this.#repeats.push(invoice.hash);
    if (payment || inFlight) throw new WalletRefusal("PAYMENT_FAILED", "The invoice is paid already.");
    if (this.clock.now() >= invoice.expiresAt) throw new WalletRefusal("PAYMENT_FAILED", "The invoice has expired.");
    const feeMsats = this.#isInternal(from, to) ? 0 : this.#fee(invoice.msats);
    const cost = invoice.msats + feeMsats;
    if (cost > balance)
      throw new WalletRefusal("INSUFFICIENT_BALANCE", `It costs ${cost} msats; there are ${balance}.`);
    this.#balances.set(from, balance - cost);
    return { issued, feeMsats };
  }

  #credit(from: string, issued: IssuedInvoice, feeMsats: number): PlayPayment {
    const { invoice, to, preimage } = issued;
    this.deposit(to, invoice.msats);
    const internal = this.#isInternal(from, to);
    const payment = { invoice, preimage, from, to, feeMsats, at: this.clock.now(), internal };
    issued.payment = payment;
    this.#payments.push(payment);
    for (const listener of this.#listeners) listener(payment);
    return payment;
  }

  /** @internal */
  onPayment(listener: (payment: PlayPayment) => void): Cancel {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

function incomingRecord({ invoice, preimage, payment }: IssuedInvoice): PlayRecord {
  return { direction: "incoming", invoice, preimage, payment };
}

function outgoingRecord({ invoice, preimage, payment, senders }: IssuedInvoice, from: string): PlayRecord | undefined {
  if (payment?.from === from) return { direction: "outgoing", invoice, preimage, payment, sentAt: payment.at };
  const sender = senders.get(from);
  return sender?.state && { direction: "outgoing", invoice, preimage, sending: sender.state, sentAt: sender.at };
}
