import { randomUUID } from "node:crypto";
import { type Cancel, SECOND, sleep } from "../../base/clock.js";
import type { NodeProfile } from "../../nip90/announcement.js";
import { QUOTE_SLOT, quoteSlotOf } from "../../rpc/quote-slot.js";
import type { Closure, Connect, OfferMessage } from "../../rpc/stream.js";
import type { PaymentMonitor } from "../../wallet/payment-monitor.js";
import type { RefundOrder } from "../../wallet/send-refund.js";
import type { StartKeepAlive } from "../pool/keep-alive-thread.js";
import { LoopMonitor } from "../pool/loop-monitor.js";
import { PoolStream } from "../pool/pool-stream.js";
import type { JobRunner } from "../runner/job-runner.js";
import { isPriced } from "../runner/price.js";
import { JobRun, type JobRunDeps } from "./job-run.js";
import { toJob, toRunnerDescription } from "./messages.js";
import { PrefetchQueue } from "./prefetch-queue.js";
import { SlotLending } from "./slot-lending.js";

/** How long a stopping node waits for its pool to acknowledge its last reports. */
const FINAL_ACK_TIMEOUT = 5 * SECOND;

const ABORT_REASONS: Record<Closure["reason"], string> = {
  cancelled: "The job was cancelled by its customer.",
  expired: "The request has expired.",
  lost: "The job has passed to another node.",
  settled: "The job is over.",
};

export interface NodeWorkerDeps extends Omit<JobRunDeps, "stream" | "lending" | "monitor"> {
  profile: NodeProfile;
  runners: readonly JobRunner[];
  connect: Connect;
  /** Called with the first offer. `runRunner` has none, since its pool shares this event loop. */
  startKeepAlive?: StartKeepAlive;
  /** Called each time the node has joined its pool, with the pool's public key. */
  joined(pool: string): void;
  /** Called each time the stream breaks or cannot be opened. */
  dropped(error: Error): void;
}

/** The use of one runner's slots. */
interface Slots {
  runner: JobRunner;
  busy: number;
  /** How many offers have been requested on the current stream and have not yet arrived. Prefetched ones take it below 0. */
  requested: number;
  prefetched: PrefetchQueue;
  /** The slot in which a busy runner prices jobs: `open` once an offer has been requested for it. */
  quote: "closed" | "open" | "busy";
}

/**
 * Requests jobs from the pool and runs them. Flow control is credit-based: the worker asks for as many jobs as each
 * runner has free slots, and the pool offers no more than that, unless the runner is quick enough to prefetch.
 */
export class NodeWorker {
  /** Whether an encrypted job has been offered. */
  hasSeenEncryptedJob = false;
  /** Names this process to the pool. */
  readonly #process = randomUUID();
  readonly #deps: NodeWorkerDeps;
  readonly #stream: PoolStream;
  readonly #runDeps: JobRunDeps;
  readonly #slots: Map<string, Slots>;
  /** The runs that hold a slot or wait for one, by claim token. */
  readonly #runs = new Map<string, JobRun>();
  #paymentMonitor?: PaymentMonitor;
  #stopKeepAlive?: Cancel;
  #joined = false;
  #leaving = false;

  constructor(deps: NodeWorkerDeps) {
    const { runners, profile, connect, services, defaultPrice, clock } = deps;
    this.#deps = deps;
    this.#slots = new Map(
      runners.map((runner) => [
        runner.getMeta().name,
        { runner, busy: 0, requested: 0, prefetched: new PrefetchQueue(clock), quote: "closed" },
      ]),
    );
    const hello = {
      ...profile,
      process: this.#process,
      wallet: services.nodeWallet?.wallet.id ?? "",
      walletProof: services.nodeWallet?.proof ?? "",
      refunds: services.refunds !== undefined,
      runners: runners.map((runner) => toRunnerDescription(runner, defaultPrice)),
    };
    this.#stream = new PoolStream(
      connect,
      hello,
      {
        joined: (pool) => this.#onJoined(pool),
        offered: (offer) => this.#onOffer(offer),
        closed: ({ token, reason }) => this.#runs.get(token)?.stop(ABORT_REASONS[reason]),
        credited: ({ token, paid }) => this.#runs.get(token)?.billing.credit(paid),
        watchRequested: (request) => this.#paymentMonitor?.watch(request),
        refundOrdered: (order) => void this.#refund(order),
        dropped: (error) => this.#onDropped(error),
      },
      clock,
    );
    this.#runDeps = {
      ...deps,
      stream: this.#stream,
      lending: new SlotLending(this.#stream),
      monitor: new LoopMonitor(),
    };
    this.#stream.open();
  }

  /** Stops taking jobs, lets the running ones finish until `graceOver` aborts, and releases the rest to the pool. */
  async stop(graceOver: AbortSignal): Promise<void> {
    const { clock, log } = this.#deps;
    this.#leaving = true;
    this.#stream.leave();
    const release = (run: JobRun): void => run.stop("The node is stopping.", { type: "release" });
    for (const run of this.#runs.values()) if (run.phase === "offered") release(run);
    for (const { prefetched } of this.#slots.values()) prefetched.releaseAll();
    const running = [...this.#runs.values()].filter((run) => run.phase === "running").length;
    if (running > 0 && !graceOver.aborted)
      log.info({ running }, "Stopping once the running jobs are done. Ctrl-C hands them back now.");
    while (!graceOver.aborted && !(this.#runs.size === 0 && this.#stream.settled)) await sleep(clock, 10);

    for (const run of this.#runs.values()) release(run);
    const deadline = clock.monotonic() + FINAL_ACK_TIMEOUT;
    while (!this.#stream.settled && this.#joined && clock.monotonic() < deadline) await sleep(clock, 10);
    this.#stream.close();
    this.#stopKeepAlive?.();
    this.#paymentMonitor?.close();
    for (const run of this.#runs.values()) run.freeSlot();
  }

  #onJoined(pool: string): void {
    this.#joined = true;
    this.#paymentMonitor = this.#deps.services.nodeWallet?.createMonitor((update) =>
      this.#stream.sendPaymentUpdate(update),
    );
    for (const slots of this.#slots.values()) this.#requestJobs(slots);
    this.#runDeps.lending.resend();
    this.#deps.joined(pool);
  }

  #onDropped(error: Error): void {
    this.#joined = false;
    this.#paymentMonitor?.close();
    for (const slots of this.#slots.values()) {
      slots.requested = 0;
      if (slots.quote === "open") slots.quote = "closed";
    }
    // Drop the offers that are not yet claimed. The next hello will not mention them, so the pool takes them back.
    for (const run of this.#runs.values()) if (run.phase === "offered") run.stop("The pool is gone.");
    for (const { prefetched } of this.#slots.values()) prefetched.releaseAll();
    this.#deps.dropped(error);
  }

  async #refund(order: RefundOrder): Promise<void> {
    const outcome = await this.#deps.services.refunds?.pay(order);
    const feeMsats = outcome?.state === "paid" ? outcome.feeMsats : 0;
    if (outcome) this.#stream.reportRefund({ hash: order.hash, state: outcome.state, feeMsats });
  }

  #onOffer({ runner, token, retries, job, addressed, lender, account }: OfferMessage): void {
    const slots = this.#slots.get(runner);
    if (!slots || !job) return;
    this.#stopKeepAlive ??= this.#startKeepAlive();
    this.#runDeps.monitor.noteRun(timeoutOf(slots));
    if (job.encrypted) this.hasSeenEncryptedJob = true;
    const quoting = lender === QUOTE_SLOT;
    const run = new JobRun(
      { job: toJob(job, addressed), token, retries, account, quoting },
      slots.runner,
      this.#runDeps,
    );
    this.#runs.set(token, run);
    const release = (): void => {
      run.stop("No slot is free.", { type: "release" });
      void start();
    };
    const start = async (): Promise<void> => {
      await run.start();
      this.#runs.delete(token);
      // A job that was aborted, or gave up waiting, may have left a borrower in its slot.
      const borrower = this.#runDeps.lending.borrowerOf(job.id);
      if (borrower) await borrower;
    };
    if (this.#leaving) release();
    else if (quoting) void this.#quote(slots, start);
    else if (!lender) this.#takeOffer(slots, start, release);
    else if (!this.#runDeps.lending.borrow(lender, start)) release();
  }

  #startKeepAlive(): Cancel {
    const { startKeepAlive, clock } = this.#deps;
    const { monitor } = this.#runDeps;
    const stopped = new AbortController();
    if (startKeepAlive) {
      void monitor.beat(clock, stopped.signal, () => [...this.#runs.values()].map(timeoutOf));
      stopped.signal.addEventListener("abort", startKeepAlive(this.#process, monitor.memory));
    }
    return () => stopped.abort();
  }

  #takeOffer(slots: Slots, start: () => Promise<void>, release: () => void): void {
    slots.requested--;
    const job = {
      start: () => this.#runInSlot(slots, start),
      release: () => {
        release();
        this.#requestJobs(slots);
      },
    };
    if (slots.busy < slots.runner.getConcurrency()) job.start();
    else slots.prefetched.add(job);
  }

  #runInSlot(slots: Slots, start: () => Promise<void>): void {
    const { clock } = this.#deps;
    const startedAt = clock.monotonic();
    slots.busy++;
    this.#updateQuoteSlot(slots);
    void start().then(() => {
      slots.busy--;
      slots.prefetched.next(clock.monotonic() - startedAt);
      this.#requestJobs(slots);
    });
  }

  async #quote(slots: Slots, start: () => Promise<void>): Promise<void> {
    slots.quote = "busy";
    await start();
    slots.quote = "closed";
    this.#updateQuoteSlot(slots);
  }

  /** Keeps a quote slot open while a runner that is paid in advance has no other slot free. */
  #updateQuoteSlot(slots: Slots): void {
    const { runner, busy, quote } = slots;
    if (!this.#deps.services.nodeWallet || quote === "busy" || !this.#joined || this.#leaving) return;
    const wanted =
      busy >= runner.getConcurrency() &&
      runner.getResolvedConfig().config.payment === "before" &&
      isPriced(runner, this.#deps.defaultPrice);
    if (wanted === (quote === "open")) return;
    slots.quote = wanted ? "open" : "closed";
    const { name } = runner.getMeta();
    this.#stream.want({ runner: name, count: Number(wanted), lender: quoteSlotOf(name) });
  }

  #requestJobs(slots: Slots): void {
    this.#updateQuoteSlot(slots);
    const free = slots.runner.getConcurrency() - slots.busy - slots.prefetched.size - slots.requested;
    if (free <= 0 || !this.#joined || this.#leaving) return;
    slots.requested += free;
    this.#stream.want({
      runner: slots.runner.getMeta().name,
      count: free,
      lender: "",
      prefetch: slots.prefetched.limit,
    });
  }
}

function timeoutOf({ runner }: { runner: JobRunner }): number {
  return runner.getResolvedConfig().config.timeout;
}
