import { randomUUID } from "node:crypto";
import { type Cancel, repeat, SECOND } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { type Limits, TIMING } from "../../base/limits.js";
import {
  emptyPoolMessage,
  type NodeMessage,
  type PoolMessage,
  type StreamReceiver,
  type StreamSender,
} from "../../rpc/stream.js";
import { inBackground } from "../../store/in-background.js";
import { type Store, StoreClosedError } from "../../store/store.js";
import type { WatchRequest } from "../../wallet/payment-monitor.js";
import type { Dispatcher } from "../jobs/dispatcher.js";
import type { JobOffer, NodeProcess, RunnerSlots } from "../jobs/runner-slots.js";
import type { WatchInvoices } from "../payments/invoice-watcher.js";
import { type NodeHello, readHello } from "./hello.js";
import type { NodePresence } from "./node-presence.js";
import { SessionClaims, type SessionClaimsDeps } from "./session-claims.js";
import { SessionSlots } from "./session-slots.js";

/** With the sweep after it, a silent node's jobs are offered again within 30 s, and a cut-off one's within 15 s. */
const LEASE = 25 * SECOND;
export const LEASE_AFTER_DROP = 10 * SECOND;
/** Shorter than an offer, so that a job whose offer a frozen node let lapse does not go straight back to it. */
const RESPONSIVE = 1.5 * TIMING.heartbeat;

export interface NodeSessionDeps extends SessionClaimsDeps {
  presence: NodePresence;
  watchInvoices: WatchInvoices;
  store: Store;
  dispatcher: Dispatcher;
  limits: Limits;
  pubkey: string;
}

/** The pool's end of one stream, from the node's hello on. */
export class NodeSession implements StreamReceiver<NodeMessage>, NodeProcess {
  readonly id: string;
  /** Tells this connection from the worker's earlier and later ones. */
  readonly name = randomUUID();
  readonly claims: SessionClaims;
  readonly #hello: NodeHello;
  readonly #node: string;
  readonly #sender: StreamSender<PoolMessage>;
  readonly #deps: NodeSessionDeps;
  readonly #allSlots: SessionSlots;
  readonly #ended = new AbortController();
  readonly #joined: Promise<unknown>;
  #heardAt: number;
  #outgoing?: { message: PoolMessage; cancel: Cancel };

  /** Throws a SetupError if the first message is not a usable hello. */
  constructor(node: string, first: NodeMessage, sender: StreamSender<PoolMessage>, deps: NodeSessionDeps) {
    this.#hello = readHello(node, first.hello, deps.limits);
    this.id = this.#hello.worker;
    this.#node = node;
    this.#sender = sender;
    this.#deps = deps;
    this.#heardAt = deps.clock.now();
    this.claims = new SessionClaims(this.#hello, deps, () => this.#next());
    this.#allSlots = new SessionSlots(this, this.#hello, deps.dispatcher, deps.limits.slotsPerRunner);
    this.#joined = this.#guard(this.#join(first));
    void repeat(deps.clock, TIMING.heartbeat, this.#ended.signal, () => this.#beat());
  }

  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  get load(): number {
    return this.claims.size;
  }

  get available(): boolean {
    return !this.claims.alone && this.#deps.clock.now() - this.#heardAt < RESPONSIVE;
  }

  isQuick({ id }: RunnerSlots["runner"]): boolean {
    return this.claims.isQuick(id);
  }

  receive(message: NodeMessage): void {
    this.#heardAt = this.#deps.clock.now();
    void this.#guard(this.#joined.then(() => this.#handle(message)));
  }

  offer({ runner, timeout, lender = "" }: RunnerSlots, { token, job, record }: JobOffer): void {
    if (this.ended.aborted) {
      void this.#guard(this.#deps.writer.apply(job.id, { type: "release", worker: this.id, token }));
      return;
    }
    this.claims.offered(job.id, token, record);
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
    this.#allSlots.close();
    this.claims.flush();
    void this.#lease(Math.min(LEASE_AFTER_DROP, this.#leaseLeft()));
  }

  /** Ends the stream from this side. The node will join again. */
  close(error: Error): void {
    if (!this.ended.aborted) this.#sender.close(error);
    this.closed();
  }

  async #join(first: NodeMessage): Promise<void> {
    const { store, writer, presence, watchInvoices, pubkey } = this.#deps;
    await presence.checkServices(this.#node, this.#hello);
    await store.write(async (tx) => {
      if (this.ended.aborted) return;
      await tx.workers.join(this.id, this.name, tx.now + LEASE);
      tx.notify("joined", { worker: this.id, session: this.name });
    });
    await this.#handle(first);
    // An offer that the node does not mention never reached it.
    const mentioned = new Set(first.reports.map(({ token }) => token));
    const held = await store.read((tables) => tables.workers.claimedBy(this.id));
    // The node may since have joined by another stream, and taken jobs that this hello knows nothing of.
    if (this.ended.aborted) return;
    const forgotten = held.filter(({ token }) => !mentioned.has(token));
    await Promise.all(forgotten.map(({ id, token }) => writer.apply(id, { type: "release", worker: this.id, token })));
    await presence.maintain(this.#node, this.#hello, this.ended, (renewal) => this.#guard(renewal));
    if (this.ended.aborted) return;
    this.#next().pool = pubkey;
    this.#allSlots.open();
    const { wallet } = this.#hello;
    const inquire = (inquiry: Partial<WatchRequest>): void =>
      void this.#next().inquiries.push({ invoices: [], forgotten: [], zaps: [], ...inquiry });
    if (wallet) watchInvoices(wallet, inquire, this.ended);
    writer.requestDispatch();
  }

  async #handle({ reports, wants, findings, leaving }: NodeMessage): Promise<void> {
    const { wallet } = this.#hello;
    const stored = reports.map((report) => this.claims.report(report, this.#allSlots.of(report.runner).runner.id));
    if (wallet) stored.push(...findings.map((finding) => this.#deps.ledger.record(wallet, finding)));
    for (const want of wants) this.#allSlots.want(want);
    if (leaving) this.#allSlots.close();
    this.#deps.writer.requestDispatch();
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
    return this.#heardAt + LEASE - this.#deps.clock.now();
  }

  #lease(duration: number): Promise<unknown> {
    const { store, log } = this.#deps;
    return inBackground(
      store.write((tx) => tx.workers.setLease(this.id, this.name, tx.now + duration), "lazy"),
      log,
    );
  }

  /** The message that is being put together. All that one commit has to say to a node goes in one. */
  #next(): PoolMessage {
    const message: PoolMessage = this.#outgoing?.message ?? emptyPoolMessage();
    if (this.#outgoing || this.ended.aborted) return message;
    const cancel = this.#deps.clock.after(0, () => {
      this.#outgoing = undefined;
      this.#sender.send(message);
    });
    this.#outgoing = { message, cancel };
    return message;
  }

  /** After a failure the node joins again, and repeats what was not acknowledged. */
  #guard(work: Promise<unknown>): Promise<unknown> {
    return work.catch((error: Error) => {
      if (!(error instanceof StoreClosedError || error instanceof SetupError)) {
        this.#deps.log.error({ err: error, node: this.#node }, "A node's message could not be handled.");
      }
      this.close(error);
    });
  }
}
