import { DAY } from "../../base/clock.js";
import type { Store } from "../../store/store.js";
import { currentClaim, statusOf } from "../../store/tables/job-record.js";
import type { SentResultRow } from "../../store/tables/outbox-table.js";
import { DEBT_REASONS, type DebtReason, type StoredPayment } from "../../store/tables/payment-table.js";
import type { Transaction } from "../../store/transaction.js";
import { readInvoice } from "../../wallet/invoice.js";
import type { PaymentUpdate } from "../../wallet/payment-monitor.js";
import type { Claimant } from "../jobs/commands.js";
import type { JobBatch } from "../jobs/job-batch.js";
import type { JobWriter } from "../jobs/job-writer.js";
import { owedFor } from "../jobs/owed.js";
import type { FinishedJobRecovery } from "./finished-job-recovery.js";

export interface PaymentLedgerDeps {
  store: Store;
  writer: JobWriter;
  finishedJobs: Pick<FinishedJobRecovery, "bookEarlierInvoice">;
}

/** Records payments. A payment and its job change in one transaction, so the two never disagree. */
export class PaymentLedger {
  readonly #deps: PaymentLedgerDeps;

  constructor(deps: PaymentLedgerDeps) {
    this.#deps = deps;
  }

  /** Records what a wallet reports about one of its invoices, or about a zap. Repeating a report is harmless. */
  async record(wallet: string, update: PaymentUpdate): Promise<void> {
    const { store, writer, finishedJobs } = this.#deps;
    const { hash, msats, zapped } = update;
    const known = await store.read((tables) =>
      zapped ? tables.payments.findByEvent(zapped) : tables.payments.find(hash),
    );
    if (known?.wallet !== wallet) return;
    if (known.unbilled && update.invoice && (await finishedJobs.bookEarlierInvoice(known))) return;
    await writer.withJob(known.job, async (batch) => {
      const payment = (await batch.tx.payments.lock(known.hash)) ?? known;
      if (zapped) await this.#recordZap(batch, payment, update);
      else if (payment.unbilled) await this.#recordInvoice(batch, payment.hash, update.invoice);
      else if (msats === 0) await this.#recordExpiry(batch, payment);
      else if (isUnpaid(payment)) await batch.tx.payments.update(await this.#credit(batch, payment, update));
    });
  }

  /**
   * Makes a job free if its customer has had fewer than `perDay` free jobs from this runner today, and queues it again
   * either way. Returns false if the claim is not current.
   */
  waive(id: string, claimant: Claimant, wallet: string, perDay: number): Promise<boolean> {
    return this.#deps.writer.withJob(id, async (batch) => {
      const entry = batch.get(id);
      const claim = entry && currentClaim(entry.record);
      if (!entry || claim?.token !== claimant.token || claim.worker !== claimant.worker) return false;
      const account = JSON.stringify([claim.runner, entry.record.origin?.account ?? entry.event.pubkey]);
      const granted = await batch.tx.allowances.spend(id, account, Math.floor(batch.tx.now / DAY), perDay);
      return batch.apply(entry, { ...claimant, type: "waive", wallet, granted });
    });
  }

  /** Sends the invoice for a result that went out without one, unless nothing is due any more. */
  async #recordInvoice(batch: JobBatch, standIn: string, bolt11: string): Promise<void> {
    const { payments, jobs } = batch.tx;
    const unbilled = await payments.lock(standIn);
    if (unbilled?.state !== "open" || !bolt11) return;
    const job = await jobs.find(unbilled.job);
    if (!job || unbilled.reason || unbilled.superseded) return payments.update({ ...unbilled, state: "closed" });
    await payments.remove(standIn);
    const invoice = { wallet: unbilled.wallet, ...readInvoice(bolt11) };
    batch.requestPayment({ ...job, touched: false }, job.record, invoice, unbilled.result);
  }

  async #recordExpiry(batch: JobBatch, payment: StoredPayment): Promise<void> {
    if (payment.state !== "open") return;
    await batch.tx.payments.update({ ...payment, state: "closed" });
    const entry = batch.get(payment.job);
    if (entry && !payment.superseded) batch.apply(entry, { type: "unpaid" });
  }

  /** A zap on the event that carries an invoice pays in that invoice's place, and gets a row of its own. */
  async #recordZap(batch: JobBatch, payment: StoredPayment, update: PaymentUpdate): Promise<void> {
    const { payments } = batch.tx;
    const { job, wallet, runner, customer } = payment;
    const zap: StoredPayment = {
      hash: update.hash,
      msats: update.msats,
      job,
      wallet,
      runner,
      customer,
      state: "open",
      time: batch.tx.now,
    };
    if (!(await payments.add(zap))) return;
    const { state, reason, overpaid, automatic } = await this.#credit(batch, payment, update);
    await payments.update({ ...zap, state, reason, overpaid, automatic });
    if (state !== "owed") await payments.update({ ...payment, superseded: true });
  }

  /** Credits a payment to its job, if the job still needs it. Returns the invoice's row in its new state. */
  async #credit(batch: JobBatch, payment: StoredPayment, { msats }: PaymentUpdate): Promise<StoredPayment> {
    const asked = payment.invoice?.msats ?? payment.msats;
    const paid = { ...payment, msats, time: batch.tx.now, overpaid: msats > asked || undefined };
    const entry = batch.get(payment.job);
    const job = entry ?? (await batch.tx.jobs.find(payment.job));
    const owed = (reason: DebtReason, manual = false): StoredPayment => {
      // An amount that we never asked for waits for the operator, so that nobody can make us pay fees on sums of its choice.
      const automatic = msats === asked && !manual;
      if (job) batch.tellOfDebt(job, DEBT_REASONS[reason], { msats, automatic });
      return { ...paid, state: "owed", reason, automatic };
    };
    if (payment.superseded || !isUnpaid(payment)) return owed("duplicate");
    if (msats < asked) return owed("underpaid");
    if (payment.reason === "file-lost") return owed(payment.reason, true);
    if (entry && batch.apply(entry, { type: "pay", msats: asked, excess: msats - asked }))
      return { ...paid, state: "held" };
    // The job has ended. Its row may be pruned before its open invoice, so an invoice that was sent with a result
    // counts as proof of that result.
    if (payment.reason || !(payment.result || (job && statusOf(job.record) === "result"))) {
      return owed("late", payment.automatic === false || job?.record.manualRefund);
    }
    // A result that this batch has made is not in the outbox yet.
    const pending = entry || (job?.answer && (await batch.tx.deliveries.isPending(job.answer.id)));
    return { ...paid, state: pending ? "held" : "earned" };
  }
}

/**
 * A commit hook. Stores the invoices that a batch publishes, and marks as owed the payments of the jobs that it ends
 * without a result. Those of a job with a result stay held until `bookDeliveries`.
 */
export async function bookPayments({ tx, invoices, touched, deliveredEarlier, lostFiles }: JobBatch): Promise<void> {
  for (const payment of invoices) {
    await tx.payments.add(payment);
    tx.notify("invoiced", { wallet: payment.wallet, hash: payment.hash });
  }
  for (const job of deliveredEarlier) await settleAccount(tx, job);
  for (const job of lostFiles) await settleAccount(tx, job, "file-lost", false);
  for (const { event, record } of touched) {
    const { state, account, undelivered } = record;
    if (state.name !== "finished" || state.outcome === "result" || !(undelivered ? account : account?.paid)) continue;
    await settleAccount(tx, event.id, undelivered ?? state.outcome, owedFor(record)?.automatic ?? !record.manualRefund);
  }
}

/** Books the payments for results that have reached their customers as earned. */
export async function bookDeliveries(tx: Transaction, results: SentResultRow[]): Promise<void> {
  for (const { job, billed } of results) if (billed) await settleAccount(tx, job);
}

/**
 * Settles the payments of a job that has ended: they are earned or, if a reason is given, owed to the customer. Unpaid
 * invoices keep the reason, so that a late payment is owed too. `automatic` lets a node refund them by itself. Returns the
 * millisats that it has settled.
 */
export async function settleAccount(
  tx: Transaction,
  job: string,
  reason?: DebtReason,
  automatic?: boolean,
): Promise<number> {
  let msats = 0;
  for (const payment of await tx.payments.lockOfJob(job)) {
    const paid = payment.state === "held" || payment.state === "earned";
    const state = reason ? "owed" : "earned";
    if (paid) await tx.payments.update({ ...payment, state, reason, automatic: automatic && !payment.overpaid });
    else if (reason && isUnpaid(payment)) await tx.payments.update({ ...payment, reason });
    if (paid) msats += payment.msats;
  }
  return msats;
}

export function isUnpaid({ state }: StoredPayment): boolean {
  return state === "open" || state === "closed";
}
