import { randomUUID } from "node:crypto";
import { type Clock, SECOND, sleep } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import type { NodeProfile } from "../../nip90/announcement.js";
import { anchor } from "../../nip90/filter.js";
import type { Job } from "../../nip90/job.js";
import type { Closure, Connect, OfferMessage, RunnerDescription } from "../../rpc/stream.js";
import type { PaymentMonitor } from "../../wallet/payment-monitor.js";
import type { NodeServices } from "../context/node-services.js";
import type { OpenAgentsNode } from "../node.js";
import { PoolStream } from "../pool/pool-stream.js";
import { toReport } from "../pool/report-queue.js";
import type { JobRunner } from "../runner/job-runner.js";
import { listPrice } from "../runner/price.js";
import { Execution, type ExecutionParts } from "./execution.js";
import { SlotLending } from "./slot-lending.js";

/** How long a stopping node waits for its pool to acknowledge its last reports. */
const FINAL_ACK_TIMEOUT = 5 * SECOND;

const ABORT_REASONS: Record<Closure["reason"], string> = {
  cancelled: "The job was cancelled by its customer.",
  expired: "The request has expired.",
  lost: "The job has passed to another node.",
  settled: "The job is over.",
};

export interface NodeWorkerDeps {
  node: OpenAgentsNode;
  profile: NodeProfile;
  runners: readonly JobRunner[];
  connect: Connect;
  services: NodeServices;
  /** In millisats, for the runners that name no price. */
  defaultPrice: number;
  clock: Clock;
  log: Logger;
  joined(pool: string): void;
  dropped(error: Error): void;
}

interface Slots {
  runner: JobRunner;
  busy: number;
  /** Offers that have been asked for on this stream, and have not come. */
  asked: number;
}

/** A node at work: it asks for as many jobs as each runner has free slots, and runs what it is offered. */
export class NodeWorker {
  readonly #options: NodeWorkerDeps;
  readonly #stream: PoolStream;
  readonly #deps: ExecutionParts;
  readonly #slots: Map<string, Slots>;
  readonly #executions = new Map<string, Execution>();
  #cashier?: PaymentMonitor;
  #joined = false;
  #leaving = false;

  constructor(options: NodeWorkerDeps) {
    const { runners, profile, connect, services, defaultPrice, clock } = options;
    this.#options = options;
    this.#slots = new Map(runners.map((runner) => [runner.getMeta().name, { runner, busy: 0, asked: 0 }]));
    const hello = {
      ...profile,
      process: randomUUID(),
      wallet: services.nodeWallet?.wallet.id ?? "",
      runners: runners.map((runner) => describe(runner, defaultPrice)),
    };
    this.#stream = new PoolStream(
      connect,
      hello,
      {
        joined: (pool) => this.#onJoined(pool),
        offered: (offer) => this.#onOffer(offer),
        closed: ({ token, reason }) => this.#executions.get(token)?.stop(ABORT_REASONS[reason]),
        credited: ({ token, paid }) => this.#executions.get(token)?.run.billing.credit(paid),
        inquired: (inquiry) => this.#cashier?.watch(inquiry),
        dropped: (error) => this.#onDropped(error),
      },
      clock,
    );
    this.#deps = { ...options, stream: this.#stream, lending: new SlotLending(this.#stream) };
    this.#stream.open();
  }

  /** Takes no more jobs, lets the running ones finish until `impatience` aborts, and hands back the rest. */
  async stop(graceOver: AbortSignal): Promise<void> {
    const { clock, log } = this.#options;
    this.#leaving = true;
    this.#stream.leave();
    const handBack = (execution: Execution): void => execution.stop("The node is stopping.", { type: "release" });
    for (const execution of this.#executions.values()) if (execution.considering) handBack(execution);
    const running = [...this.#executions.values()].filter((execution) => execution.running).length;
    if (running > 0 && !graceOver.aborted)
      log.info({ running }, "Stopping once the running jobs are done. Ctrl-C hands them back now.");
    while (!graceOver.aborted && !(this.#executions.size === 0 && this.#stream.settled)) await sleep(clock, 10);

    for (const execution of this.#executions.values()) handBack(execution);
    const deadline = clock.now() + FINAL_ACK_TIMEOUT;
    while (!this.#stream.settled && this.#joined && clock.now() < deadline) await sleep(clock, 10);
    this.#stream.close();
    this.#cashier?.close();
    for (const execution of this.#executions.values()) execution.abandon();
  }

  #onJoined(pool: string): void {
    this.#joined = true;
    this.#cashier = this.#options.services.nodeWallet?.cashier((finding) => this.#stream.sendFinding(finding));
    for (const slots of this.#slots.values()) this.#requestJobs(slots);
    this.#deps.lending.resend();
    this.#options.joined(pool);
  }

  #onDropped(error: Error): void {
    this.#joined = false;
    this.#cashier?.close();
    for (const slots of this.#slots.values()) slots.asked = 0;
    // The pool takes back an offer that the next hello does not mention.
    for (const execution of this.#executions.values()) if (execution.considering) execution.stop("The pool is gone.");
    this.#options.dropped(error);
  }

  #onOffer({ runner, token, retries, job, addressed, lender, account }: OfferMessage): void {
    const slots = this.#slots.get(runner);
    if (!slots || !job) return;
    const run = async (): Promise<void> => {
      const execution = new Execution(
        { job: toJob(job, addressed), token, retries, account },
        slots.runner,
        this.#deps,
      );
      this.#executions.set(token, execution);
      await execution.start();
      this.#executions.delete(token);
    };
    const started = !this.#leaving && (lender ? this.#deps.lending.borrow(lender, run) : this.#runInSlot(slots, run));
    if (!started) this.#stream.report(toReport({ type: "release" }, { jobId: job.id, token, runner }));
  }

  #runInSlot(slots: Slots, run: () => Promise<void>): boolean {
    if (slots.asked === 0) return false;
    slots.asked--;
    slots.busy++;
    void run().then(() => {
      slots.busy--;
      this.#requestJobs(slots);
    });
    return true;
  }

  #requestJobs(slots: Slots): void {
    const free = slots.runner.getConcurrency() - slots.busy - slots.asked;
    if (free <= 0 || !this.#joined || this.#leaving) return;
    slots.asked += free;
    this.#stream.want({ runner: slots.runner.getMeta().name, count: free, lender: "" });
  }
}

function describe(runner: JobRunner, defaultPrice: number): RunnerDescription {
  const { config, filter, template } = runner.getResolvedConfig();
  const { meta, sockets, timeout } = config;
  const amount = listPrice(runner, defaultPrice);
  const prices = amount > 0 ? [{ amount, currency: "bitcoin", protocol: "lightning" }] : undefined;
  return {
    name: meta.name,
    filter: anchor(filter),
    timeout,
    template: template.announced,
    // Existing SDKs read the website from `web`.
    meta: JSON.stringify({ web: meta.website, ...meta, prices }),
    sockets: JSON.stringify(sockets),
  };
}

function toJob(
  { results: _results, nodeId: _nodeId, input, encrypted, bid, ...job }: NonNullable<OfferMessage["job"]>,
  addressed: boolean,
): Job {
  return {
    addressed,
    input: input.map((one) => ({ ...one, data: one.data ?? "" })),
    encrypted: encrypted ?? false,
    bid: bid ?? undefined,
    ...job,
  };
}
