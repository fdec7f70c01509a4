import type { Limits } from "../../base/limits.js";
import { isStoredCall } from "../../contextvm/stored-call.js";
import type { Owed } from "../../nip90/refund.js";
import { paymentRequest } from "../../nip90/reply-events.js";
import type { ParsedRequest } from "../../nip90/request.js";
import type { HashedEvent, NostrEvent } from "../../nostr/event.js";
import type { Outbox, OutboxMessage } from "../../outbox/outbox.js";
import { QUOTE_SLOT } from "../../rpc/quote-slot.js";
import { currentClaim, type JobRecord } from "../../store/tables/job-record.js";
import type { StoredJob } from "../../store/tables/job-table.js";
import type { StoredPayment } from "../../store/tables/payment-table.js";
import type { QueueEntry } from "../../store/tables/queue-table.js";
import type { Transaction } from "../../store/transaction.js";
import type { ReplyRelays } from "../routing/reply-relays.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";
import type { JobCommand, SellerInvoice, UnbilledAmount } from "./commands.js";
import type { JobCodec } from "./job-codec.js";
import type { JobHold } from "./job-hold.js";
import { isOurs } from "./record-changes.js";
import { ANY_JOB, descendantQueue } from "./runner-slots.js";
import { withTimelineEntry } from "./timeline.js";
import { awaitsQuote, transition } from "./transitions.js";

/** A job within a batch. */
export interface BatchJob extends StoredJob {
  /** The stored record. It is absent for a job that this batch has created. */
  readonly before?: JobRecord;
  /** A cache for `requestOf`. */
  request?: ParsedRequest;
  /** Whether this batch has created the job or applied a command to it. */
  touched: boolean;
}

export interface JobBatchDeps {
  codec: JobCodec;
  registry: RunnerRegistry;
  replyRelays: ReplyRelays;
  hold: JobHold;
  outbox: Outbox;
  limits: Limits;
}

/**
 * The jobs that one transaction works on. They are locked and read once, changed in memory, and written once. A job
 * that arrives and is offered in the same batch is therefore never written to a queue.
 */
export class JobBatch {
  readonly tx: Transaction;
  /** The invoices that this batch publishes. The `bookPayments` hook stores them. */
  readonly invoices: StoredPayment[] = [];
  /** The recovered jobs whose results are known to have been delivered. The same hook books their payments as earned. */
  readonly deliveredEarlier: string[] = [];
  /** The recovered jobs whose results' files are lost. The same hook books their payments as owed. */
  readonly lostFiles: string[] = [];
  /** The replies to the pool's own requests, unless they are billed. A commit hook gives them to `ReplyStore`. */
  readonly ownReplies: HashedEvent[] = [];
  readonly #deps: JobBatchDeps;
  readonly #entries = new Map<string, BatchJob>();
  readonly #messages: OutboxMessage[] = [];
  readonly #resolved: BatchJob[] = [];

  constructor(tx: Transaction, deps: JobBatchDeps) {
    this.tx = tx;
    this.#deps = deps;
  }

  get touched(): BatchJob[] {
    return [...this.#entries.values()].filter(({ touched }) => touched);
  }

  /** Adds a job whose request this transaction has just stored. */
  add(seq: number, request: ParsedRequest, record: JobRecord): BatchJob {
    const entry = { seq, event: request.event, request, record, touched: true };
    this.#entries.set(request.event.id, entry);
    return entry;
  }

  /** Adds jobs that this transaction has locked. One that is in the batch already keeps its changes. */
  addLocked(jobs: StoredJob[]): BatchJob[] {
    return jobs.map((job) => {
      const entry = this.#entries.get(job.event.id) ?? { before: job.record, touched: false, ...job };
      this.#entries.set(job.event.id, entry);
      return entry;
    });
  }

  get(id: string): BatchJob | undefined {
    return this.#entries.get(id);
  }

  requestOf(entry: BatchJob): ParsedRequest {
    entry.request ??= this.#deps.codec.decodeRequest(entry);
    return entry.request;
  }

  /** The queues in which the job must wait: none unless it is queued, and is not held. */
  queuesOf(entry: BatchJob): string[] {
    const { state, origin } = entry.record;
    if (state.name !== "queued" || this.#deps.hold.covers(entry)) return [];
    const { registry } = this.#deps;
    const queues = registry.queuesFor(this.requestOf(entry).job, entry.record);
    const lenders = origin?.ancestors.length ? [...origin.ancestors, ANY_JOB] : [];
    const quotes = awaitsQuote(entry.record) ? queues.filter((queue) => registry.hasSeller(queue)) : [];
    if (lenders.length + quotes.length === 0) return queues;
    return [
      ...queues.flatMap((queue) => [queue, ...lenders.map((id) => descendantQueue(queue, id))]),
      ...quotes.map((queue) => descendantQueue(queue, QUOTE_SLOT)),
    ];
  }

  /**
   * Runs a command through the state machine, and prepares its replies and notifications. Returns whether it applied.
   * `route` replaces the usual destinations of the reply.
   */
  apply(entry: BatchJob, command: JobCommand, route?: Pick<OutboxMessage, "destinations" | "unlessHeld">): boolean {
    const { codec, replyRelays, limits } = this.#deps;
    const { now } = this.tx;
    const isServed = (): boolean => this.queuesOf(entry).length > 0;
    const change = transition(entry.record, command, { customer: entry.event.pubkey, now, limits, isServed });
    if (!change) return false;
    const { record, result, file, feedback, invoice } = change;
    const claim = currentClaim(entry.record);
    const outcome = record.state.name === "finished" ? record.state.outcome : undefined;
    if (claim && !currentClaim(record) && !("worker" in command)) {
      this.tx.notify("revoked", { worker: claim.worker, token: claim.token, outcome });
    }
    if (command.type === "pay" && claim) {
      this.tx.notify("credited", { worker: claim.worker, token: claim.token, paid: record.account?.paid ?? 0 });
    }
    if (command.type === "pay") this.#send(codec.encodePayment(entry, command.msats, now));
    let resultMessage: OutboxMessage | undefined;
    if (feedback) {
      const request = this.requestOf(entry);
      const bytes = command.type === "complete" ? command.bytes : undefined;
      const reply = { result, file, bytes, feedback, invoice, record, now };
      const message = codec.encodeReply(request, reply);
      this.#send(message && Object.assign(message, route));
      if (message && record.origin && !record.account?.billed) this.ownReplies.push(...message.events);
      if (result !== undefined) resultMessage = message;
      if (outcome && message) entry.answer = codec.answerIn(request, reply, message);
    }
    if (invoice) this.requestPayment(entry, record, invoice, resultMessage?.events[0].id);
    if (change.unbilled) this.#noteUnbilled(entry, record, change.unbilled, resultMessage?.events[0].id);
    if (command.type === "resolve") {
      entry.inputs = codec.encrypt(this.requestOf(entry), JSON.stringify(command.inputs));
      entry.request = undefined;
      this.#resolved.push(entry);
    }
    entry.record = withTimelineEntry(entry.record, record, command, now);
    if (!outcome) entry.record = replyRelays.withSources(entry.event.id, entry.record);
    entry.touched = true;
    return true;
  }

  /** Sends an event that was published for the job before to all of the job's relays. */
  resend(entry: BatchJob, event: NostrEvent): void {
    this.#send(this.#deps.codec.encodeResend(this.requestOf(entry), entry.record, event));
  }

  /** Writes the jobs and their replies. This is a transactional outbox: both commit together or not at all. */
  async save(): Promise<void> {
    const { tx, touched } = this;
    for (const entry of touched) if (this.#isUnserved(entry)) this.apply(entry, { type: "unserved" });
    for (const entry of this.#resolved) await tx.jobs.saveInputs(entry);
    await tx.jobs.save(
      touched.filter(({ record, before }) => record !== before),
      tx.now,
    );
    await this.#requeue(touched);
    await this.#deps.outbox.enqueue(tx, this.#messages);
  }

  #send(message: OutboxMessage | undefined): void {
    if (message) this.#messages.push(message);
  }

  /** A job that has been billed is not unserved: it waits for its seller until it expires. */
  #isUnserved(entry: BatchJob): boolean {
    const { state, account } = entry.record;
    if (state.name !== "queued" || this.#deps.hold.covers(entry)) return false;
    return isOurs(entry.record) && !account?.billed && this.queuesOf(entry).length === 0;
  }

  /** Asks the customer to pay. `result` is the id of the result event, if the invoice is for one. */
  requestPayment(entry: BatchJob, record: JobRecord, invoice: SellerInvoice, result?: string): void {
    const { now } = this.tx;
    const { wallet, hash, bolt11, msats, createdAt, expiresAt } = invoice;
    const request = this.requestOf(entry);
    const message = this.#deps.codec.encodeReply(request, {
      feedback: { ...paymentRequest(request.job, invoice), sequence: record.feedback },
      invoice,
      record,
      now,
    });
    this.#send(message);
    this.invoices.push({
      hash,
      job: entry.event.id,
      wallet,
      runner: record.account?.runner ?? "",
      customer: entry.event.pubkey,
      state: "open",
      msats,
      time: now,
      invoice: { bolt11, msats, createdAt, expiresAt },
      askedIn: message?.events[0].id,
      result,
    });
  }

  /** Tells the customer that a payment is owed, where no error does. ContextVM has no message for that. */
  tellOfDebt(job: StoredJob, text: string, owed: Owed): void {
    if (isStoredCall(job.event)) return;
    const { codec } = this.#deps;
    const feedback = { status: "refund-owed", text } as const;
    this.#send(codec.encodeReply(codec.decodeRequest(job), { feedback, owed, record: job.record, now: this.tx.now }));
  }

  /** Puts a row in the ledger for a result that has no invoice yet. `InvoiceWatcher` asks the wallet for one. */
  #noteUnbilled({ event }: BatchJob, { account }: JobRecord, unbilled: UnbilledAmount, result?: string): void {
    this.invoices.push({
      ...unbilled,
      hash: `unbilled:${result}`,
      job: event.id,
      runner: account?.runner ?? "",
      customer: event.pubkey,
      state: "open",
      time: this.tx.now,
      result,
      unbilled: true,
    });
  }

  /** Brings the stored queues in line with the jobs' new states. */
  async #requeue(touched: BatchJob[]): Promise<void> {
    const { queues } = this.tx;
    const queued = (record?: JobRecord): boolean => record?.state.name === "queued";
    const staying = touched.filter(({ before, record }) => queued(before) && queued(record)).map(({ seq }) => seq);
    const current = new Map<number, string[]>(staying.map((seq) => [seq, []]));
    if (staying.length > 0) for (const { job, queue } of await queues.entriesOf(staying)) current.get(job)?.push(queue);

    const leaving: number[] = [];
    const additions: QueueEntry[] = [];
    for (const entry of touched) {
      const wanted = this.queuesOf(entry);
      // A job that stays in the same queues keeps its position.
      if (current.get(entry.seq)?.sort().join() === wanted.sort().join()) continue;
      if (queued(entry.before)) leaving.push(entry.seq);
      const customer = entry.record.origin?.account ?? entry.event.pubkey;
      additions.push(...wanted.map((queue) => ({ queue, job: entry.seq, customer })));
    }
    if (leaving.length > 0) await queues.remove(leaving);
    if (additions.length > 0) await queues.add(additions);
    for (const queue of new Set(additions.map((addition) => addition.queue))) this.tx.notify("queued", { queue });
  }
}
