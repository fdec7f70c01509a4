import type { Sql } from "../drivers/database.js";

/**
 *     open → closed           the invoice expired unpaid
 *       ↓
 *     held → earned           the job's result is delivered
 *       ↓
 *     owed → refunded         it has none, or the payment came late or twice
 *
 * An operator's retry of the job takes what is owed for it back to held.
 */
export type PaymentState = "open" | "closed" | "held" | "earned" | "owed" | "refunded";

/** Why a payment is owed to its customer: the code that is stored, and the sentence that an operator reads. */
export const DEBT_REASONS = {
  error: "The job failed.",
  cancelled: "The job was cancelled.",
  expired: "The job expired.",
  refused: "Every relay refused the result.",
  undelivered: "No relay took the result.",
  duplicate: "The job was paid for twice.",
  underpaid: "The payment was less than the price.",
  late: "The payment came after the job had ended.",
  /** Nothing shows whether the customer had fetched the file, so such a refund waits for the operator. */
  "file-lost": "The provider has lost the result's file, which may not have been fetched.",
};

export type DebtReason = keyof typeof DEBT_REASONS;

/** One of our invoices, or a zap, and its state. It holds none of the job's text. */
export interface StoredPayment {
  hash: string;
  job: string;
  /** The wallet that made the invoice. No other can confirm or refund it. */
  wallet: string;
  state: PaymentState;
  /** The amount billed, or once it is paid, the amount received. */
  msats: number;
  /** When it was billed, or once it is paid, when we learned of the payment. */
  time: number;
  runner: string;
  customer: string;
  /** Unset for a zap. */
  invoice?: { bolt11: string; msats: number; createdAt?: number; expiresAt: number };
  /**
   * `askedIn` and `result` are the ids of the feedback and result events that carry the invoice. A zap of either pays
   * it.
   */
  askedIn?: string;
  result?: string;
  /** A zap has already paid the amount of this invoice. */
  superseded?: boolean;
  /** The wallet gave no invoice for the result. The row is replaced once it does, and its hash is a stand-in. */
  unbilled?: boolean;
  /** Why it is owed. */
  reason?: DebtReason;
  /** The customer paid more than was billed. */
  overpaid?: boolean;
  /** It is owed, and may be refunded without the operator. False on an open invoice rules that out beforehand. */
  automatic?: boolean;
  /** A refund was attempted, and may have gone through. */
  refunding?: boolean;
  /** The payment hash of that refund. */
  refund?: string;
  /** The date of its latest note on the relays, in seconds. */
  notedAt?: number;
  refundedAt?: number;
  /** The routing fee of its refund. If that gave back several payments, the first has the whole fee. */
  refundFee?: number;
}

const LOST_JOB_REASONS: DebtReason[] = ["error", "cancelled", "expired", "refused", "undelivered"];

/** Whether a payment is owed only because its job had no delivered result. It can then pay for a retry of the job. */
export function isForLostJob({ state, reason }: StoredPayment): boolean {
  return state === "owed" && LOST_JOB_REASONS.some((lost) => lost === reason);
}

/** The ledger's rows. The payment hash is the primary key, so one payment can pay for only one job. */
export class PaymentTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Stores a payment. Returns false if its hash was already stored. */
  async add(payment: StoredPayment): Promise<boolean> {
    const { hash, job, wallet, state, msats, time, runner, askedIn = null, result = null } = payment;
    const added = await this.#sql.all(
      `insert into payments (hash, job, wallet, state, msats, time, runner, asked_in, result, record)
       values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) on conflict do nothing returning hash`,
      ...[hash, job, wallet, state, msats, time, JSON.stringify(runner), askedIn, result, JSON.stringify(payment)],
    );
    return added.length > 0;
  }

  async update(payment: StoredPayment): Promise<void> {
    const { hash, state, msats, time } = payment;
    await this.#sql.run(
      "update payments set state = $2, msats = $3, time = $4, record = $5 where hash = $1",
      ...[hash, state, msats, time, JSON.stringify(payment)],
    );
  }

  async remove(hash: string): Promise<void> {
    await this.#sql.run("delete from payments where hash = $1", hash);
  }

  async find(hash: string): Promise<StoredPayment | undefined> {
    return (await this.#where("hash = $1", hash))[0];
  }

  async lock(hash: string): Promise<StoredPayment | undefined> {
    return (await this.#where("hash = $1 for update", hash))[0];
  }

  ofJob(job: string): Promise<StoredPayment[]> {
    return this.#where("job = $1 order by time", job);
  }

  lockOfJob(job: string): Promise<StoredPayment[]> {
    return this.#where("job = $1 order by hash for update", job);
  }

  /** Returns the invoice that one of our events carries. */
  async findByEvent(event: string): Promise<StoredPayment | undefined> {
    return (await this.#where("asked_in = $1 or result = $1", event))[0];
  }

  /** Returns a wallet's payments in one state, oldest first. */
  inState(state: PaymentState, wallet: string): Promise<StoredPayment[]> {
    return this.#where("state = $1 and wallet = $2 order by time", state, wallet);
  }

  /** Returns a wallet's payments since a time that are, or were, to be refunded without the operator, oldest first. */
  automatic(state: "owed" | "refunded", wallet: string, since: number): Promise<StoredPayment[]> {
    const condition = `state = $1 and wallet = $2 and time >= $3 and record like '%"automatic":true%' order by time`;
    return this.#where(condition, state, wallet, since);
  }

  /** Deletes old invoices that were never paid. Every other payment is kept. */
  async prune(before: number): Promise<void> {
    await this.#sql.run("delete from payments where state = 'closed' and time < $1", before);
  }

  async #where(condition: string, ...parameters: (string | number)[]): Promise<StoredPayment[]> {
    const rows = await this.#sql.all<{ record: string }>(
      `select record from payments where ${condition}`,
      ...parameters,
    );
    return rows.map(({ record }) => JSON.parse(record));
  }
}
