import { randomUUID } from "node:crypto";
import { type Cancel, repeat, SECOND } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { type Limits, TIMING } from "../base/limits.js";
import {
  emptyPoolMessage,
  type NodeMessage,
  type PoolMessage,
  type StreamReceiver,
  type StreamSender,
} from "../rpc/stream.js";
import { inBackground } from "../store/background.js";
import { ClosedError, type Store } from "../store/store.js";
import type { WatchRequest } from "../wallet/payment-monitor.js";
import type { Dispatcher } from "./dispatcher.js";
import { type Introduction, readHello } from "./hello.js";
import { Holdings, type HoldingsParts } from "./holdings.js";
import { Watch, type WatchParts } from "./payments/watch.js";
import { Presence, type PresenceParts } from "./presence.js";
import type { Offer, Seat, Worker } from "./seat.js";
import { Seats } from "./seats.js";

/** With the sweep after it, a silent node's jobs are offered again within 30 s, and a cut-off one's within 15 s. */
const LEASE = 25 * SECOND;
export const LEASE_AFTER_DROP = 10 * SECOND;
/** Shorter than an offer, so that a job whose offer a frozen node let lapse does not go straight back to it. */
const RESPONSIVE = 1.5 * TIMING.heartbeat;

export interface SessionParts extends HoldingsParts, PresenceParts, WatchParts {
  store: Store;
  dispatcher: Dispatcher;
  limits: Limits;
  pubkey: string;
}

/** The pool's end of one stream, from the node's hello on. */
export class Session implements StreamReceiver<NodeMessage>, Worker {
  readonly id: string;
  /** Tells this connection from the worker's earlier and later ones. */
  readonly name = randomUUID();
  readonly holdings: Holdings;
  readonly #introduction: Introduction;
  readonly #node: string;
  readonly #sender: StreamSender<PoolMessage>;
  readonly #parts: SessionParts;
  readonly #seats: Seats;
  readonly #ended = new AbortController();
  readonly #joined: Promise<unknown>;
  #heardAt: number;
  #outgoing?: { message: PoolMessage; cancel: Cancel };

  /** Throws a SetupError if the first message is not a usable hello. */
  constructor(node: string, first: NodeMessage, sender: StreamSender<PoolMessage>, parts: SessionParts) {
    this.#introduction = readHello(node, first.hello, parts.limits);
    this.id = this.#introduction.worker;
    this.#node = node;
    this.#sender = sender;
    this.#parts = parts;
    this.#heardAt = parts.clock.now();
    this.holdings = new Holdings(this.#introduction, parts, () => this.#next());
    this.#seats = new Seats(this, this.#introduction, parts.dispatcher, parts.limits.slotsPerRunner);
    this.#joined = this.#guard(this.#join(first));
    void repeat(parts.clock, TIMING.heartbeat, this.#ended.signal, () => this.#beat());
  }

  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  get load(): number {
    return this.holdings.size;
  }

  get available(): boolean {
    return !this.holdings.alone && this.#parts.clock.now() - this.#heardAt < RESPONSIVE;
  }

  isQuick({ id }: Seat["runner"]): boolean {
    return this.holdings.isQuick(id);
  }

  receive(message: NodeMessage): void {
    this.#heardAt = this.#parts.clock.now();
    void this.#guard(this.#joined.then(() => this.#handle(message)));
  }

  offer({ runner, timeout, lender = "" }: Seat, { token, job, record }: Offer): void {
    if (this.ended.aborted) {
      void this.#guard(this.#parts.board.apply(job.id, { type: "release", worker: this.id, token }));
      return;
    }
    this.holdings.offered(job.id, token, record);
    const { addressed, ...fields } = job;
    const sent = { maxExecutionTime: timeout, nodeId: "", results: [], ...fields };
    this.#next().offers.push({
      runner: runner.name,
      token,
      retries: record.retries,
      job: sent,
      addressed,
      lender,
      account: record.account ?? null,
    });
  }

  closed(): void {
    if (this.ended.aborted) return;
    this.#ended.abort();
    this.#outgoing?.cancel();
    this.#seats.close();
    this.holdings.flush();
    void this.#lease(Math.min(LEASE_AFTER_DROP, this.#leaseLeft()));
  }

  /** Ends the stream from this side. The node will join again. */
  close(error: Error): void {
    if (!this.ended.aborted) this.#sender.close(error);
    this.closed();
  }

  async #join(first: NodeMessage): Promise<void> {
    const { store, board, pubkey } = this.#parts;
    const presence = new Presence(this.#node, this.#introduction, this.#parts);
    await presence.check();
    await store.write(async (tx) => {
      if (this.ended.aborted) return;
      await tx.workers.join(this.id, this.name, tx.now + LEASE);
      tx.notify("joined", { worker: this.id, session: this.name });
    });
    await this.#handle(first);
    // An offer that the node does not mention never reached it.
    const mentioned = new Set(first.reports.map(({ token }) => token));
    const held = await store.read((tables) => tables.workers.heldBy(this.id));
    // The node may since have joined by another stream, and taken jobs that this hello knows nothing of.
    if (this.ended.aborted) return;
    const forgotten = held.filter(({ token }) => !mentioned.has(token));
    await Promise.all(forgotten.map(({ id, token }) => board.apply(id, { type: "release", worker: this.id, token })));
    await presence.keep(this.ended, (renewal) => this.#guard(renewal));
    if (this.ended.aborted) return;
    this.#next().pool = pubkey;
    this.#seats.open();
    const { wallet } = this.#introduction;
    const inquire = (inquiry: Partial<WatchRequest>): void =>
      void this.#next().inquiries.push({ invoices: [], forgotten: [], zaps: [], ...inquiry });
    if (wallet) new Watch(wallet, this.#parts, inquire, this.ended);
    board.wake();
  }

  async #handle({ reports, wants, findings, leaving }: NodeMessage): Promise<void> {
    const { wallet } = this.#introduction;
    const stored = reports.map((report) => this.holdings.report(report, this.#seats.of(report.runner).runner.id));
    if (wallet) stored.push(...findings.map((finding) => this.#parts.ledger.hear(wallet, finding)));
    for (const want of wants) this.#seats.want(want);
    if (leaving) this.#seats.close();
    this.#parts.board.wake();
    await Promise.all(stored);
  }

  #beat(): void {
    if (this.#leaseLeft() > 0) {
      // A process that cannot store the lease stays silent, so that the node moves on to one that can.
      void this.#lease(this.#leaseLeft()).then(() => this.#next());
    } else {
      this.close(new Error("The node has been silent for too long."));
    }
  }

  #leaseLeft(): number {
    return this.#heardAt + LEASE - this.#parts.clock.now();
  }

  #lease(duration: number): Promise<unknown> {
    const { store, log } = this.#parts;
    return inBackground(
      store.write((tx) => tx.workers.lease(this.id, this.name, tx.now + duration), "lazy"),
      log,
    );
  }

  /** The message that is being put together. All that one commit has to say to a node goes in one. */
  #next(): PoolMessage {
    const message: PoolMessage = this.#outgoing?.message ?? emptyPoolMessage();
    if (this.#outgoing || this.ended.aborted) return message;
    const cancel = this.#parts.clock.after(0, () => {
      this.#outgoing = undefined;
      this.#sender.send(message);
    });
    this.#outgoing = { message, cancel };
    return message;
  }

  /** After a failure the node joins again, and repeats what was not acknowledged. */
  #guard(work: Promise<unknown>): Promise<unknown> {
    return work.catch((error: Error) => {
      if (!(error instanceof ClosedError || error instanceof SetupError)) {
        this.#parts.log.error({ err: error, node: this.#node }, "A node's message could not be handled.");
      }
      this.close(error);
    });
  }
}
