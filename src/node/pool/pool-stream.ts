import { backoff } from "../../base/backoff.js";
import { type Cancel, type Clock, repeat } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import type { JobReport } from "../../rpc/report.js";
import type {
  Closure,
  Connect,
  Hello,
  NodeMessage,
  OfferMessage,
  PoolMessage,
  ReportMessage,
  StreamSender,
  Want,
} from "../../rpc/stream.js";
import { CatchUpBuffer } from "./catch-up-buffer.js";
import { ReportQueue } from "./report-queue.js";

/**
 * After this many heartbeats with no message from the pool, the node reconnects. That is well within the pool's lease,
 * so a node on a half-open connection is back before its jobs are reassigned. Heartbeats are counted rather than
 * time, because a node whose event loop was blocked has not yet read what the pool sent meanwhile.
 */
const SILENT_HEARTBEATS = 3;

export interface PoolStreamListener {
  /** The pool has accepted the hello. `pool` is its public key. */
  joined(pool: string): void;
  offered(offer: OfferMessage): void;
  /** The pool has ended a claim. */
  closed(closure: Closure): void;
  /** A customer has paid toward a running job. */
  credited(credit: PoolMessage["credits"][number]): void;
  /** The pool asks the node's wallet about an invoice. */
  watchRequested(request: PoolMessage["watchRequests"][number]): void;
  /** The pool asks the node to give payments back. */
  refundOrdered(order: PoolMessage["refunds"][number]): void;
  /** The stream has broken or could not be opened. Jobs that were requested on it must be requested again. */
  dropped(error: Error): void;
}

/**
 * The node's end of the job stream. It batches outgoing messages, sends heartbeats, and reconnects whenever the stream
 * breaks.
 */
export class PoolStream {
  readonly #connect: Connect;
  readonly #hello: Hello;
  readonly #listener: PoolStreamListener;
  readonly #clock: Clock;
  readonly #reports = new ReportQueue();
  readonly #catchUp: CatchUpBuffer;
  readonly #wants = new Map<string, Want>();
  readonly #paymentUpdates: NodeMessage["paymentUpdates"] = [];
  readonly #refundReports: NodeMessage["refunds"] = [];
  readonly #closing = new AbortController();
  /** The resolvers of pending `flushed()` calls. */
  readonly #flushes = new Set<(at: number) => void>();
  #sender?: StreamSender<NodeMessage>;
  #cancelFlush?: Cancel;
  #cancelRetry?: Cancel;
  #silentHeartbeats = 0;
  #failures = 0;
  #leaving = false;

  constructor(connect: Connect, hello: Hello, listener: PoolStreamListener, clock: Clock) {
    this.#connect = connect;
    this.#hello = hello;
    this.#listener = listener;
    this.#clock = clock;
    this.#catchUp = new CatchUpBuffer(clock, (claim) => this.report({ type: "release" }, claim));
  }

  /** Whether the pool has closed every claim. */
  get settled(): boolean {
    return this.#reports.settled;
  }

  open(): void {
    this.#join();
    void repeat(this.#clock, TIMING.heartbeat, this.#closing.signal, () => this.#heartbeat());
  }

  /** Queues a report on a job. `claim` says which job, and carries the fencing token of its offer. */
  report(report: JobReport, claim: Pick<ReportMessage, "jobId" | "token" | "runner">): void {
    this.#reports.add({ text: "", cause: "", delay: 0, invoice: "", amount: 0, ...report, ...claim });
    this.#flushSoon();
  }

  /** Requests more offers for a runner, or opens or closes a loan of a slot. */
  want(want: Want): void {
    const key = want.lender || want.runner;
    // A runner's requests add up. For a loan, only the latest one counts.
    const earlier = want.lender ? 0 : (this.#wants.get(key)?.count ?? 0);
    if (this.#sender) this.#wants.set(key, { ...want, count: earlier + want.count });
    this.#flushSoon();
  }

  /** Queues news of an invoice. If it is lost with the stream, the pool asks again on the next one. */
  sendPaymentUpdate(update: NodeMessage["paymentUpdates"][number]): void {
    if (this.#sender) this.#paymentUpdates.push(update);
    this.#flushSoon();
  }

  /** Queues the outcome of a refund. If it is lost with the stream, the pool has the payment looked up. */
  reportRefund(report: NodeMessage["refunds"][number]): void {
    if (this.#sender) this.#refundReports.push(report);
    this.#flushSoon();
  }

  /** Tells the pool that the node is shutting down and wants no more offers. */
  leave(): void {
    this.#leaving = true;
    this.#flushSoon();
  }

  /** Resolves once all reports so far have left this process, or the stream has broken, with that monotonic time. */
  flushed(): Promise<number> {
    if (!this.#sender) return Promise.resolve(this.#clock.monotonic());
    return new Promise((resolve) => this.#flushes.add(resolve));
  }

  close(): void {
    this.#closing.abort();
    this.#cancelRetry?.();
    this.#disconnect();
  }

  #join(): void {
    const stream: StreamSender<NodeMessage> = this.#connect({
      receive: (message) => stream === this.#sender && this.#receive(message),
      closed: (error) => stream === this.#sender && this.#drop(error ?? new Error("The pool ended the stream.")),
    });
    this.#sender = stream;
    this.#catchUp.reset();
    this.#silentHeartbeats = 0;
    stream.send({
      hello: this.#hello,
      reports: this.#reports.restart(),
      wants: [],
      paymentUpdates: [],
      refunds: [],
      leaving: this.#leaving,
    });
    if (this.#reports.hasUnsent) this.#flushSoon();
  }

  #receive(message: PoolMessage): void {
    this.#silentHeartbeats = 0;
    for (const ready of this.#catchUp.add(message)) this.#handle(ready);
  }

  #handle({ pool, offers, closures, credits, watchRequests, refunds }: PoolMessage): void {
    if (pool) {
      this.#failures = 0;
      this.#listener.joined(pool);
    }
    for (const offer of offers) this.#listener.offered(offer);
    for (const credit of credits) this.#listener.credited(credit);
    for (const request of watchRequests) this.#listener.watchRequested(request);
    for (const order of refunds) this.#listener.refundOrdered(order);
    for (const closure of closures) {
      this.#reports.close(closure.token);
      this.#listener.closed(closure);
    }
  }

  #drop(error: Error): void {
    this.#disconnect();
    this.#listener.dropped(error);
    this.#cancelRetry = this.#clock.after(backoff(++this.#failures), () => this.#join());
  }

  #disconnect(): void {
    const stream = this.#sender;
    this.#sender = undefined;
    stream?.close();
    this.#cancelFlush?.();
    this.#cancelFlush = undefined;
    this.#wants.clear();
    this.#resolveFlushes([...this.#flushes]);
  }

  #heartbeat(): void {
    this.#catchUp.noteTurn();
    if (!this.#sender) return;
    if (++this.#silentHeartbeats >= SILENT_HEARTBEATS) {
      this.#drop(new Error("The pool does not answer."));
    } else {
      this.#reports.addHeartbeat();
      this.#flushSoon();
    }
  }

  #flushSoon(): void {
    if (this.#sender) this.#cancelFlush ??= this.#clock.after(0, () => this.#flush());
  }

  #flush(): void {
    this.#cancelFlush = undefined;
    const waiting = [...this.#flushes];
    const wants = [...this.#wants.values()];
    this.#wants.clear();
    do {
      const reports = this.#reports.take();
      const message = {
        hello: null,
        reports,
        wants: [],
        paymentUpdates: this.#paymentUpdates.splice(0),
        refunds: this.#refundReports.splice(0),
        leaving: this.#leaving,
      };
      if (this.#reports.hasUnsent) this.#sender?.send(message);
      else this.#sender?.send({ ...message, wants }, () => this.#resolveFlushes(waiting));
    } while (this.#reports.hasUnsent);
  }

  #resolveFlushes(waiting: ((at: number) => void)[]): void {
    const now = this.#clock.monotonic();
    for (const resolve of waiting) {
      this.#flushes.delete(resolve);
      resolve(now);
    }
  }
}
