import { SECOND } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import { isStoredCall } from "../../contextvm/stored-call.js";
import { fileTags } from "../../nip90/files.js";
import { FEEDBACK } from "../../nip90/kinds.js";
import { isOutcome } from "../../nip90/reply-events.js";
import { type NostrEvent, tagValue } from "../../nostr/event.js";
import type { JobAccount, JobRecord } from "../../store/tables/job-record.js";
import { DEBT_REASONS, type StoredPayment } from "../../store/tables/payment-table.js";
import { readInvoice } from "../../wallet/invoice.js";
import type { Invoice } from "../../wallet/wallet.js";
import type { BatchJob, JobBatch } from "./job-batch.js";
import type { JobCodec } from "./job-codec.js";
import { hasRun, retriedAt } from "./timeline.js";

export const LOST_JOB = "The provider lost this job, and refunds its payment.";
/** The statuses of the feedback that only a run sends. */
const RUN_STATUSES = ["processing", "partial", "log"];

/** What the relays remember of a job. */
export interface PublishedHistory {
  answers: readonly NostrEvent[];
  /** Whether a refund was begun for it while a restored database lacked the job. No answer says so. */
  refunded: boolean;
  /** Whether its result is a file that was stored after the backup. */
  fileLost: boolean;
}

/**
 * Brings a job up to date with the answers that we have published for it, which a restored database has forgotten. A
 * job with an outcome ends, and one with an invoice waits for its payment. Invoices go into the ledger as open, so that
 * the wallet is asked about them as about any other. Returns whether the database lacked anything.
 */
export async function recoverJob(
  batch: JobBatch,
  entry: BatchJob,
  { answers, refunded, fileLost }: PublishedHistory,
  codec: JobCodec,
): Promise<boolean> {
  const { id, pubkey: customer } = entry.event;
  const outcome = outcomeAmong(answers, entry.record);
  const result = outcome?.kind === FEEDBACK ? undefined : outcome;
  const booked = await batch.tx.payments.lockOfJob(id);
  // A new job's invoices are in the ledger already if no relay had its request when they were found. They were booked
  // without it, so they are booked again, unless it is too late because a refund has begun.
  const refunding = !entry.before && booked.some((payment) => payment.refunding);
  const kept = booked.filter(({ invoice }) => entry.before || refunding || !invoice);
  const bills = billsAmong(answers, codec).filter(({ invoice }) => !kept.some(({ hash }) => hash === invoice.hash));
  const last = bills.at(-1);
  // A job that a runner has taken is owed an outcome, even if its request names nobody.
  const taken = entry.record.takenBy ? undefined : answers.find(({ tags }) => tagValue(tags, "d"));
  const run = hasRun(entry.record) ? undefined : answers.find(showsRun);
  const event = outcome ?? last?.events[0] ?? taken ?? run;
  if (!event) return refunded && endRefunded(batch, entry);

  const applied = batch.apply(entry, {
    type: "recover",
    outcome: outcome && (result ? "result" : "error"),
    manualRefund: needsOperator(answers, outcome, codec),
    ran: run && true,
    node: tagValue(event.tags, "d"),
    account: last && { ...last.account, paid: entry.record.account?.paid ?? 0 },
    expiresAt: last && last.invoice.expiresAt + TIMING.paidJobTtl,
  });
  if (!applied) return false;
  for (const { invoice } of entry.before ? [] : bills) await batch.tx.payments.remove(invoice.hash);
  batch.invoices.push(...bills.map((bill) => paymentFor(bill, id, customer, result)));
  if (refunded || refunding) endRefunded(batch, entry);
  // A call's receipt is published only after its reply, which cannot be sent again.
  if (result && isStoredCall(entry.event)) batch.deliveredEarlier.push(id);
  if (result && fileLost) {
    batch.lostFiles.push(id);
    const msats = entry.record.account?.paid;
    if (msats) batch.tellOfDebt(entry, DEBT_REASONS["file-lost"], { msats, automatic: false });
  }
  const tags = fileTags(result?.tags ?? []);
  if (outcome) entry.answer = { id: outcome.id, content: outcome.content, tags: tags.length > 0 ? tags : undefined };
  // The outbox was lost too, so some relays may lack the event. But an error must not join a result that it replaced.
  if (result || answers.every(({ kind }) => kind === FEEDBACK)) batch.resend(entry, event);
  return true;
}

/** Ends a job whose payment has gone back, even if the backup shows it as running. Returns whether it was open. */
function endRefunded(batch: JobBatch, entry: BatchJob): boolean {
  return (
    batch.apply(entry, { type: "refuse", message: LOST_JOB }) ||
    batch.apply(entry, { type: "dismiss", addressed: true })
  );
}

export function showsRun({ tags }: NostrEvent): boolean {
  return RUN_STATUSES.includes(tagValue(tags, "status") ?? "");
}

/**
 * Returns the ledger's rows for a job's invoices, for when only its money can be recovered. If it is `doubtful` how the
 * job ended for its customer, they are owed once paid, and their refund waits for the operator.
 */
export function paymentsAmong(
  answers: readonly NostrEvent[],
  job: string,
  codec: JobCodec,
  doubtful = false,
): StoredPayment[] {
  const outcome = outcomeAmong(answers);
  const result = doubtful || outcome?.kind === FEEDBACK ? undefined : outcome;
  // An invoice that names a result is earned once it is paid, and any other is owed.
  return billsAmong(answers, codec).map((bill) => ({
    ...paymentFor(bill, job, tagValue(bill.events[0]?.tags ?? [], "p") ?? ""),
    result: result?.id,
    automatic: doubtful || needsOperator(answers, outcome, codec) ? false : undefined,
  }));
}

/**
 * Whether a failed job's refund waits for the operator. Its error says so, unless the payment came later. Then it does
 * if a notice of the debt has said so, or the customer may have read an undelivered result. It also does if the job had
 * run on a payment that a restored pool had not found again when the job ended, since its customer may have cancelled it.
 */
function needsOperator(answers: readonly NostrEvent[], outcome: NostrEvent | undefined, codec: JobCodec): boolean {
  if (outcome?.kind !== FEEDBACK) return false;
  const owed = codec.owedIn(outcome);
  if (owed) return !owed.automatic;
  if (answers.some((event) => event.kind !== FEEDBACK || codec.owedIn(event)?.automatic === false)) return true;
  // The error for a lost job names no node.
  const hadRun = tagValue(outcome.tags, "d") !== undefined && answers.some(showsRun);
  return hadRun && billsAmong(answers, codec).some(({ account }) => account.price > 0 && !account.afterwards);
}

function paymentFor(
  { invoice, account, events }: Bill,
  job: string,
  customer: string,
  result?: NostrEvent,
): StoredPayment {
  const { hash, bolt11, msats, createdAt, expiresAt } = invoice;
  return {
    hash,
    job,
    wallet: account.wallet,
    runner: account.runner,
    customer,
    state: "open",
    msats,
    time: createdAt,
    invoice: { bolt11, msats, createdAt, expiresAt },
    askedIn: events.find(({ kind }) => kind === FEEDBACK)?.id,
    result: result && events.includes(result) ? result.id : undefined,
  };
}

/** Returns the result or the error with which the job last ended. */
export function outcomeAmong(answers: readonly NostrEvent[], record?: JobRecord): NostrEvent | undefined {
  // A job that the operator has retried is open in spite of its earlier outcome.
  const since = ((record && retriedAt(record)) ?? Number.NEGATIVE_INFINITY) - (record?.clockLead ?? 0);
  const candidates =
    record && hasUntaggedInterimResults(answers, record) ? answers.filter(({ kind }) => kind === FEEDBACK) : answers;
  const outcomes = candidates.filter((event) => isOutcome(event) && event.created_at * SECOND > since);
  // If both are dated the same second, the error came later: it says that the result was not delivered.
  return outcomes.sort((a, b) => a.created_at - b.created_at || a.kind - b.kind).at(-1);
}

/**
 * The relays may still have results that a polling node sent under version 0.1.0, which had no `interim` tag. Such a
 * result was followed by `partial`, and a final one by `success`.
 */
function hasUntaggedInterimResults(answers: readonly NostrEvent[], { marks }: JobRecord): boolean {
  const count = (status: string): number => answers.filter(({ tags }) => tagValue(tags, "status") === status).length;
  const tagged = answers.filter((event) => event.kind !== FEEDBACK && !isOutcome(event)).length;
  return marks.some(([, step]) => step === "take") && count("partial") > tagged && count("success") === 0;
}

/** An invoice, the job's account as it stood once that was issued, and the events that carry it. */
interface Bill {
  invoice: Invoice;
  account: JobAccount;
  events: NostrEvent[];
}

/** Returns the invoices in the order in which they were issued. */
function billsAmong(answers: readonly NostrEvent[], codec: JobCodec): Bill[] {
  const bills = new Map<string, Bill>();
  for (const event of answers) {
    const bolt11 = event.tags.find(([name]) => name === "amount")?.[2];
    if (!bolt11) continue;
    const invoice = readInvoice(bolt11);
    // An event of an earlier version names no seller. No wallet can confirm its invoice, but none is issued again.
    const account = codec.accountIn(event) ?? { wallet: "", runner: "", price: 0, billed: invoice.msats, paid: 0 };
    bills.set(invoice.hash, { invoice, account, events: [...(bills.get(invoice.hash)?.events ?? []), event] });
  }
  return [...bills.values()].sort((a, b) => a.account.billed - b.account.billed);
}
