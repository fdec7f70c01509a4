import type { Limits } from "../../base/limits.js";
import { paymentRequest } from "../../nip90/reply-events.js";
import type { ParsedRequest } from "../../nip90/request.js";
import type { Outbox, OutboxMessage } from "../../outbox/outbox.js";
import { currentClaim, type JobRecord } from "../../store/tables/job-record.js";
import type { StoredJob } from "../../store/tables/job-table.js";
import type { StoredPayment } from "../../store/tables/payment-table.js";
import type { QueueEntry } from "../../store/tables/queue-table.js";
import type { Transaction } from "../../store/transaction.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";
import type { JobCommand, SellerInvoice } from "./commands.js";
import type { JobCodec } from "./job-codec.js";
import { descendantQueue } from "./runner-slots.js";
import { withTimelineEntry } from "./timeline.js";
import { transition } from "./transitions.js";

/** A job as a round has it. */
export interface BatchJob extends StoredJob {
  /** The record in the store, if the job was there before this round. */
  readonly before?: JobRecord;
  request?: ParsedRequest;
  /** A step has applied to it. */
  touched: boolean;
}

export interface JobBatchDeps {
  codec: JobCodec;
  registry: RunnerRegistry;
  outbox: Outbox;
  limits: Limits;
}

/**
 * The jobs that one transaction works on. They are locked and read once, changed in memory, and written once, so
 * a job that arrives and is offered in the same round never stands in a queue.
 */
export class JobBatch {
  readonly tx: Transaction;
  /** The invoices that its letters carry. */
  readonly invoices: StoredPayment[] = [];
  readonly #deps: JobBatchDeps;
  readonly #entries = new Map<string, BatchJob>();
  readonly #letters: OutboxMessage[] = [];
  readonly #resolved: BatchJob[] = [];

  constructor(tx: Transaction, deps: JobBatchDeps) {
    this.tx = tx;
    this.#deps = deps;
  }

  get touched(): BatchJob[] {
    return [...this.#entries.values()].filter(({ touched }) => touched);
  }

  /** Takes in a job whose request this transaction has just stored. */
  add(seq: number, request: ParsedRequest, record: JobRecord): BatchJob {
    const entry = { seq, event: request.event, request, record, touched: true };
    this.#entries.set(request.event.id, entry);
    return entry;
  }

  /** Takes in jobs that this transaction has locked. What the round has already made of one stands. */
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

  queuesOf(entry: BatchJob): string[] {
    const { state, origin } = entry.record;
    if (state.name !== "queued") return [];
    const queues = this.#deps.registry.queuesFor(this.requestOf(entry).job, entry.record);
    return origin
      ? queues.flatMap((queue) => [queue, ...origin.ancestors.map((id) => descendantQueue(queue, id))])
      : queues;
  }

  /** Says whether the step applied. */
  apply(entry: BatchJob, command: JobCommand): boolean {
    const { codec, limits } = this.#deps;
    const { now } = this.tx;
    const change = transition(entry.record, command, { customer: entry.event.pubkey, now, limits });
    if (!change) return false;
    const { record, result, feedback, invoice } = change;
    const hold = currentClaim(entry.record);
    const outcome = record.state.name === "finished" ? record.state.outcome : undefined;
    if (hold && !currentClaim(record) && !("worker" in command)) {
      this.tx.notify("revoked", { worker: hold.worker, token: hold.token, outcome });
    }
    if (command.type === "pay" && hold) {
      this.tx.notify("credited", { worker: hold.worker, token: hold.token, paid: record.account?.paid ?? 0 });
    }
    let answer: OutboxMessage | undefined;
    if (feedback) {
      const letter = codec.encodeReply(this.requestOf(entry), {
        result,
        feedback,
        invoice,
        node: record.takenBy,
        now,
      });
      this.#letters.push(letter);
      answer = letter;
      if (outcome) entry.answer = { id: letter.events[0].id, content: letter.events[0].content };
    }
    if (invoice) this.#bill(entry, record, invoice, result === undefined ? undefined : answer);
    if (command.type === "resolve") {
      entry.inputs = codec.encrypt(this.requestOf(entry), JSON.stringify(command.inputs));
      entry.request = undefined;
      this.#resolved.push(entry);
    }
    entry.record = withTimelineEntry(entry.record, record, command, now);
    entry.touched = true;
    return true;
  }

  /** Writes the jobs' states and the events that tell of them, which therefore commit together or not at all. */
  async save(): Promise<void> {
    const { tx, touched } = this;
    for (const entry of this.#resolved) await tx.jobs.saveInputs(entry);
    await tx.jobs.save(
      touched.filter(({ record, before }) => record !== before),
      tx.now,
    );
    await this.#requeue(touched);
    await this.#deps.outbox.enqueue(tx, this.#letters);
  }

  #bill(entry: BatchJob, { takenBy: node, account }: JobRecord, invoice: SellerInvoice, answer?: OutboxMessage): void {
    const { now } = this.tx;
    const { wallet, hash, bolt11, msats, expiresAt } = invoice;
    const request = this.requestOf(entry);
    const letter = this.#deps.codec.encodeReply(request, {
      feedback: paymentRequest(request.job, invoice),
      invoice,
      node,
      now,
    });
    this.#letters.push(letter);
    this.invoices.push({
      hash,
      job: entry.event.id,
      wallet,
      runner: account?.runner ?? "",
      customer: entry.event.pubkey,
      state: "open",
      msats,
      time: now,
      invoice: { bolt11, msats, expiresAt },
      askedIn: letter.events[0].id,
      result: answer?.events[0].id,
    });
  }

  async #requeue(touched: BatchJob[]): Promise<void> {
    const { queues } = this.tx;
    const queued = (record?: JobRecord): boolean => record?.state.name === "queued";
    const staying = touched.filter(({ before, record }) => queued(before) && queued(record)).map(({ seq }) => seq);
    const current = new Map<number, string[]>(staying.map((seq) => [seq, []]));
    if (staying.length > 0) for (const { job, queue } of await queues.entriesOf(staying)) current.get(job)?.push(queue);

    const leaving: number[] = [];
    const places: QueueEntry[] = [];
    for (const entry of touched) {
      const wanted = this.queuesOf(entry);
      // A job that stays in the same queues keeps its turn.
      if (current.get(entry.seq)?.sort().join() === wanted.sort().join()) continue;
      if (queued(entry.before)) leaving.push(entry.seq);
      const customer = entry.record.origin?.account ?? entry.event.pubkey;
      places.push(...wanted.map((queue) => ({ queue, job: entry.seq, customer })));
    }
    if (leaving.length > 0) await queues.remove(leaving);
    if (places.length > 0) await queues.add(places);
    for (const queue of new Set(places.map((place) => place.queue))) this.tx.notify("queued", { queue });
  }
}
