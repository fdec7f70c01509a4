import type { Sql } from "../drivers/database.js";

/**
 *     open → closed           the invoice expired unpaid
 *       ↓
 *     held → earned           the job has its result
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
};

export type DebtReason = keyof typeof DEBT_REASONS;

/** An invoice of ours or a zap, and what has become of it. It holds nothing of the job's text. */
export interface StoredPayment {
  hash: string;
  job: string;
  /** The wallet that made the invoice, and alone can confirm or refund it. */
  wallet: string;
  state: PaymentState;
  /** What was asked, and once it is paid, what came. */
  msats: number;
  /** When it was asked for, and once it is paid, when we learned that. */
  time: number;
  runner: string;
  customer: string;
  /** A zap has none. */
  invoice?: { bolt11: string; msats: number; expiresAt: number };
  /** The events that carry the invoice. A zap of either counts as paying it. */
  askedIn?: string;
  result?: string;
  /** A zap has paid what this invoice asks. */
  superseded?: boolean;
  /** Why it is owed. */
  reason?: DebtReason;
  /** A refund of it has been tried, and may have been paid. */
  refunding?: boolean;
}

/** The ledger. A payment's hash is its key, so one payment pays for one job. */
export class PaymentTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** Says whether its hash was new. */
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

  /** The invoice that an event of ours carries. */
  async findByEvent(event: string): Promise<StoredPayment | undefined> {
    return (await this.#where("asked_in = $1 or result = $1", event))[0];
  }

  /** A wallet's payments in one state, the oldest first. */
  inState(state: PaymentState, wallet: string): Promise<StoredPayment[]> {
    return this.#where("state = $1 and wallet = $2 order by time", state, wallet);
  }

  /** Only invoices that were never paid are forgotten. */
  async prune(before: number): Promise<void> {
    await this.#sql.run("delete from payments where state = 'closed' and time < $1", before);
  }

  async #where(condition: string, ...parameters: string[]): Promise<StoredPayment[]> {
    const rows = await this.#sql.all<{ record: string }>(
      `select record from payments where ${condition}`,
      ...parameters,
    );
    return rows.map(({ record }) => JSON.parse(record));
  }
}
