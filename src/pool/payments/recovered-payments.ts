// Books the invoices that a restored pool finds on the relays, and for which it has no open job.

import { type Clock, offsetOf, SECOND } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import { openReceipt } from "../../contextvm/receipt.js";
import { DELETION, FEEDBACK, GENERIC_REQUEST } from "../../nip90/kinds.js";
import { isEncrypted, parseRequest } from "../../nip90/request.js";
import { type NostrEvent, tagValue, tagValues } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { RelayLink } from "../../relay-client/relay-link.js";
import type { Store } from "../../store/store.js";
import { DEBT_REASONS, type StoredPayment } from "../../store/tables/payment-table.js";
import type { Transaction } from "../../store/transaction.js";
import type { AnswerableRequest, EarlierAnswers } from "../intake/earlier-answers.js";
import type { FoundEvent, RelaySearch } from "../intake/relay-search.js";
import type { IncomingRequest } from "../jobs/admission.js";
import type { JobBatch } from "../jobs/job-batch.js";
import type { JobCodec } from "../jobs/job-codec.js";
import type { JobWriter } from "../jobs/job-writer.js";
import { LOST_JOB, outcomeAmong, paymentsAmong, showsRun } from "../jobs/recovery.js";
import { stubOf } from "../jobs/request-stub.js";
import type { Keyring } from "../routing/keyring.js";
import { isUnpaid } from "./payment-ledger.js";

export interface RecoveredPaymentsDeps {
  store: Store;
  writer: JobWriter;
  keyring: Keyring;
  clock: Clock;
  search: RelaySearch;
  earlierAnswers: EarlierAnswers;
  codec: JobCodec;
  identity: Identity;
}

/** One search of the relays. */
export interface RecoveryPass {
  /** The relays that have not answered it. */
  absent: Set<RelayLink>;
  /** Whether jobs may still wait for those. */
  mayWait: boolean;
}

/** Books the invoices that the ledger lacks for jobs that had ended at the backup, and that were billed again since. */
export async function bookForFinishedJobs(
  invoices: FoundEvent[],
  { store, codec, identity }: RecoveredPaymentsDeps,
): Promise<void> {
  const payments = invoices.flatMap(({ event }) => {
    const invoice = openReceipt(event, identity);
    return paymentsAmong([invoice], tagValue(invoice.tags, "e") ?? "", codec);
  });
  await store.write(async (tx) => {
    for (const payment of payments) {
      const booked = await tx.payments.lockOfJob(payment.job);
      // `FinishedJobRecovery` puts the invoice of an unbilled result in its stand-in's place, and judges a later result.
      if (booked.some(({ hash, unbilled }) => unbilled || hash === payment.hash)) continue;
      if ((await tx.jobs.find(payment.job))?.record.state.name === "finished")
        await book(tx, { ...payment, result: undefined });
    }
  });
}

async function book(tx: Transaction, payment: StoredPayment): Promise<void> {
  if (await tx.payments.add(payment)) tx.notify("invoiced", { wallet: payment.wallet, hash: payment.hash });
}

/**
 * Books the invoices of jobs that are in neither the database nor, as requests, on the relays that are not `absent`. A job
 * that has no outcome gets an error. But an absent relay may yet have its request or its result, so the job first
 * waits for that. Returns whether any does.
 */
export async function bookForLostJobs(
  jobs: Map<string, AnswerableRequest>,
  { absent, mayWait }: RecoveryPass,
  deps: RecoveredPaymentsDeps,
): Promise<boolean> {
  const { writer, search, earlierAnswers, codec } = deps;
  const answers = await earlierAnswers.find([...jobs.values()], { absent });
  const isPublic = (id: string): boolean => jobs.get(id)?.event.id === id;
  const lost = await Promise.all(
    [...answers].map(async ([id, found]) => {
      const events = found.map(({ event }) => event);
      const request = isPublic(id) && !outcomeAmong(events) ? jobs.get(id) : undefined;
      const customerRelays = request ? [...new Set(events.flatMap((event) => codec.relaysIn(event)))] : [];
      if (request) events.push(...(await earlierAnswers.resultsOn(customerRelays, request)));
      // The customer's own relay is waited for even if it had long been dead, since it was back for this job.
      for (const link of outcomeAmong(events) ? [] : search.disconnected(customerRelays)) absent.add(link);
      const partlyHeld = isPublic(id) && isResultPartlyHeld(found);
      const interrupted = isPublic(id) && isRunInterrupted(events, codec);
      return { id, found, events, partlyHeld, interrupted, fileLost: await earlierAnswers.isFileLost(events) };
    }),
  );
  const unclear = lost.flatMap(({ id, partlyHeld, interrupted }) => (partlyHeld || interrupted ? id : []));
  const deletions = unclear.length > 0 ? await search.find({ kinds: [DELETION], "#e": unclear }) : [];
  let waiting = false;
  const writes = lost.flatMap(({ id, found, events, partlyHeld, interrupted, fileLost }) => {
    const outcome = outcomeAmong(events);
    const unanswered = isPublic(id) && !outcome;
    const waits = unanswered && absent.size > 0 && mayWait;
    waiting ||= waits;
    const deletedOn = relaysWithDeletion(id, tagValue(events[0]?.tags ?? [], "p"), deletions);
    const mayBeUnread = outcome && outcome.kind !== FEEDBACK && partlyHeld && !isResultBesideDeletion(found, deletedOn);
    const abandoned = interrupted && deletedOn.length > 0;
    const payments = paymentsAmong(events, id, codec, waits || mayBeUnread || abandoned);
    const refusal = unanswered && !waits && events[0] && refusalFor(id, events[0], jobs.get(id)?.service, deps);
    const isDecided = Boolean(refusal) || absent.size === 0;
    async function bookAll(batch: JobBatch): Promise<void> {
      const { tx } = batch;
      for (const payment of payments) {
        const row = await tx.payments.lock(payment.hash);
        // An earlier search may have taken the result for delivered, because the relay that lacks it was down.
        if (row?.result && partlyHeld && !payment.result) await tx.payments.remove(payment.hash);
        else if (row?.automatic === false && isDecided && !payment.result && payment.automatic !== false)
          await allowRefund(batch, row);
        await book(tx, fileLost ? { ...payment, reason: "file-lost" } : payment);
      }
    }
    // Both go into one batch, so that no job ends without its payments.
    return [refusal && writer.admit(refusal), writer.inBatch(bookAll)];
  });
  await Promise.all(writes);
  return waiting;
}

/** Lets a node refund a payment that had waited for an absent relay, now that its job is known to have failed. */
async function allowRefund(batch: JobBatch, payment: StoredPayment): Promise<void> {
  const { job: id, msats, invoice, reason, refunding } = payment;
  if (isUnpaid(payment)) return batch.tx.payments.update({ ...payment, automatic: undefined });
  if (payment.state !== "owed" || reason !== "late" || refunding) return;
  const automatic = msats === invoice?.msats;
  await batch.tx.payments.update({ ...payment, reason: "error", automatic });
  // Only a job that this batch ends is stored. Any other had its error before, which says what is owed.
  const job = batch.get(id);
  if (job) batch.tellOfDebt(job, DEBT_REASONS.error, { msats, automatic });
}

/** Rebuilds from one of our answers as much of a request as its error needs. */
function refusalFor(
  id: string,
  answer: NostrEvent,
  service: string | undefined,
  deps: RecoveredPaymentsDeps,
): IncomingRequest {
  const { keyring, clock } = deps;
  const { created_at, tags } = answer;
  const event = stubOf(
    { id, pubkey: tagValue(tags, "p") ?? "", kind: GENERIC_REQUEST, created_at },
    isEncrypted(answer),
  );
  const request = parseRequest(event, keyring.of(service), clock.now() + TIMING.requestTtl);
  request.job.addressed = true;
  const times = { sentAt: created_at * SECOND, clockOffset: offsetOf(clock), clockLead: 0 };
  return { request, service, ...times, own: false, refusal: LOST_JOB };
}

/** Whether a job has a result, and some relay that has its feedback lacks that. Its customer may read only that relay. */
function isResultPartlyHeld(answers: FoundEvent[]): boolean {
  const holders = answers.flatMap(({ event, relays }) => (event.kind === FEEDBACK ? [] : relays));
  return holders.length > 0 && answers.some(({ relays }) => relays.some((url) => !holders.includes(url)));
}

/** Whether a job's run had begun, and it has neither a result nor an error that says how it is refunded. */
function isRunInterrupted(events: NostrEvent[], codec: JobCodec): boolean {
  const outcome = outcomeAmong(events);
  return events.some(showsRun) && (!outcome || (outcome.kind === FEEDBACK && !codec.owedIn(outcome)));
}

function relaysWithDeletion(job: string, customer: string | undefined, deletions: FoundEvent[]): string[] {
  return deletions.flatMap(({ event, relays }) =>
    event.pubkey === customer && tagValues(event.tags, "e").includes(job) ? relays : [],
  );
}

/** A customer deletes its request at least where it sent it, so the relays with the deletion include one that it reads. */
function isResultBesideDeletion(answers: FoundEvent[], deletedOn: string[]): boolean {
  const result = answers.find(({ event }) => event.kind !== FEEDBACK);
  return deletedOn.length > 0 && deletedOn.every((url) => result?.relays.includes(url));
}
