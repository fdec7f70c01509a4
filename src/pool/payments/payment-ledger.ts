import { DAY } from "../../base/clock.js";
import type { Store } from "../../store/store.js";
import { currentClaim, type JobRecord } from "../../store/tables/job-record.js";
import type { DebtReason, StoredPayment } from "../../store/tables/payment-table.js";
import type { Transaction } from "../../store/transaction.js";
import type { PaymentUpdate } from "../../wallet/payment-monitor.js";
import type { Claimant } from "../jobs/commands.js";
import type { JobBatch } from "../jobs/job-batch.js";
import type { JobWriter } from "../jobs/job-writer.js";

export interface PaymentLedgerDeps {
  store: Store;
  writer: JobWriter;
}

/** Accounts for every sat. A payment and its job change in one transaction, so the two never disagree. */
export class PaymentLedger {
  readonly #deps: PaymentLedgerDeps;

  constructor(deps: PaymentLedgerDeps) {
    this.#deps = deps;
  }

  /** Takes a wallet's word on one of its invoices, or on a zap. It may be said any number of times. */
  async record(wallet: string, finding: PaymentUpdate): Promise<void> {
    const { store, writer } = this.#deps;
    const { hash, msats, zapped } = finding;
    const known = await store.read((tables) =>
      zapped ? tables.payments.findByEvent(zapped) : tables.payments.find(hash),
    );
    if (known?.wallet !== wallet) return;
    await writer.withJob(known.job, async (round) => {
      const bill = (await round.tx.payments.lock(known.hash)) ?? known;
      if (zapped) await this.#zapped(round, bill, finding);
      else if (msats === 0) await this.#closed(round, bill);
      else if (isUnpaid(bill)) await round.tx.payments.update(await this.#credit(round, bill, finding));
    });
  }

  /** Gives a held job for free if its customer has had fewer than `perDay` from this runner today. */
  waive(id: string, holder: Claimant, wallet: string, perDay: number): Promise<boolean> {
    return this.#deps.writer.withJob(id, async (round) => {
      const entry = round.get(id);
      const hold = entry && currentClaim(entry.record);
      if (!entry || hold?.token !== holder.token || hold.worker !== holder.worker) return false;
      const account = JSON.stringify([hold.runner, entry.record.origin?.account ?? entry.event.pubkey]);
      const granted = await round.tx.allowances.spend(id, account, Math.floor(round.tx.now / DAY), perDay);
      return round.apply(entry, { ...holder, type: "waive", wallet, granted });
    });
  }

  async #closed(round: JobBatch, bill: StoredPayment): Promise<void> {
    if (bill.state !== "open") return;
    await round.tx.payments.update({ ...bill, state: "closed" });
    const entry = round.get(bill.job);
    if (entry && !bill.superseded) round.apply(entry, { type: "unpaid" });
  }

  async #zapped(round: JobBatch, bill: StoredPayment, finding: PaymentUpdate): Promise<void> {
    const { payments } = round.tx;
    const { job, wallet, runner, customer } = bill;
    const zap: StoredPayment = {
      hash: finding.hash,
      msats: finding.msats,
      job,
      wallet,
      runner,
      customer,
      state: "open",
      time: round.tx.now,
    };
    if (!(await payments.add(zap))) return;
    const { state, reason } = await this.#credit(round, bill, finding);
    await payments.update({ ...zap, state, reason });
    if (state !== "owed") await payments.update({ ...bill, superseded: true });
  }

  /** Applies money to the job that a bill is for, if that still wants it, and gives the bill as it then stands. */
  async #credit(round: JobBatch, bill: StoredPayment, { msats }: PaymentUpdate): Promise<StoredPayment> {
    const paid = { ...bill, msats, time: round.tx.now };
    const owed = (reason: DebtReason): StoredPayment => ({ ...paid, state: "owed", reason });
    const asked = bill.invoice?.msats ?? 0;
    if (bill.superseded || !isUnpaid(bill)) return owed("duplicate");
    if (msats < asked) return owed("underpaid");
    const entry = round.get(bill.job);
    if (entry && round.apply(entry, { type: "pay", msats: asked })) return { ...paid, state: "held" };
    const record = entry?.record ?? (await round.tx.jobs.find(bill.job))?.record;
    // A job is forgotten sooner than its open invoice, so one that went with a result speaks for itself.
    return (bill.result || hasResult(record)) && !bill.reason ? { ...paid, state: "earned" } : owed("late");
  }
}

/** A commit hook. Stores the invoices that a batch publishes, and settles the payments of the jobs that it ends. */
export async function bookPayments({ tx, invoices, touched }: JobBatch): Promise<void> {
  for (const bill of invoices) {
    await tx.payments.add(bill);
    tx.notify("invoiced", { wallet: bill.wallet, hash: bill.hash });
  }
  for (const { event, record } of touched) {
    if (record.state.name !== "finished" || !record.account?.paid) continue;
    const { outcome } = record.state;
    await settleAccount(tx, event.id, outcome === "result" ? undefined : outcome);
  }
}

/** What was paid for a job that has ended is earned, or else owed for the reason given. So is what is paid later. */
export async function settleAccount(tx: Transaction, job: string, reason?: DebtReason): Promise<void> {
  for (const payment of await tx.payments.lockOfJob(job)) {
    const paid = payment.state === "held" || payment.state === "earned";
    if (paid) await tx.payments.update({ ...payment, state: reason ? "owed" : "earned", reason });
    else if (reason && isUnpaid(payment)) await tx.payments.update({ ...payment, reason });
  }
}

/** Whether it is owed only because its job had no result, and so would pay for another try. */
export function isForLostJob({ state, reason }: StoredPayment): boolean {
  return state === "owed" && (reason === "error" || reason === "cancelled" || reason === "expired");
}

export function isUnpaid({ state }: StoredPayment): boolean {
  return state === "open" || state === "closed";
}

function hasResult(record?: JobRecord): boolean {
  return record?.state.name === "finished" && record.state.outcome === "result";
}
