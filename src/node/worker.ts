import { randomUUID } from "node:crypto";
import { type Clock, SECOND, sleep } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import type { NodeProfile } from "../nip90/announcement.js";
import { anchor } from "../nip90/filter.js";
import type { Job } from "../nip90/job.js";
import type { Closure, Connect, Offer, RunnerDescription } from "../rpc/stream.js";
import type { PaymentMonitor } from "../wallet/payment-monitor.js";
import { Execution, type ExecutionParts } from "./execution.js";
import type { JobRunner } from "./job-runner.js";
import { Loans } from "./loans.js";
import type { OpenAgentsNode } from "./node.js";
import { listPrice } from "./payments/price.js";
import type { Reach } from "./reach.js";
import { toReport } from "./reports.js";
import { Uplink } from "./uplink.js";

/** How long a stopping node waits for its pool to acknowledge its last reports. */
const LAST_WORDS = 5 * SECOND;

const ABORT_REASONS: Record<Closure["reason"], string> = {
  cancelled: "The job was cancelled by its customer.",
  expired: "The request has expired.",
  lost: "The job has passed to another node.",
  settled: "The job is over.",
};

export interface WorkerOptions {
  node: OpenAgentsNode;
  profile: NodeProfile;
  runners: readonly JobRunner[];
  connect: Connect;
  reach: Reach;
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
export class Worker {
  readonly #options: WorkerOptions;
  readonly #uplink: Uplink;
  readonly #parts: ExecutionParts;
  readonly #slots: Map<string, Slots>;
  readonly #executions = new Map<string, Execution>();
  #cashier?: PaymentMonitor;
  #joined = false;
  #leaving = false;

  constructor(options: WorkerOptions) {
    const { runners, profile, connect, reach, defaultPrice, clock } = options;
    this.#options = options;
    this.#slots = new Map(runners.map((runner) => [runner.getMeta().name, { runner, busy: 0, asked: 0 }]));
    const hello = {
      ...profile,
      process: randomUUID(),
      wallet: reach.purse?.wallet.id ?? "",
      runners: runners.map((runner) => describe(runner, defaultPrice)),
    };
    this.#uplink = new Uplink(
      connect,
      hello,
      {
        joined: (pool) => this.#onJoined(pool),
        offered: (offer) => this.#take(offer),
        closed: ({ token, reason }) => this.#executions.get(token)?.stop(ABORT_REASONS[reason]),
        credited: ({ token, paid }) => this.#executions.get(token)?.run.sale.credit(paid),
        inquired: (inquiry) => this.#cashier?.watch(inquiry),
        dropped: (error) => this.#onDropped(error),
      },
      clock,
    );
    this.#parts = { ...options, uplink: this.#uplink, loans: new Loans(this.#uplink) };
    this.#uplink.open();
  }

  /** Takes no more jobs, lets the running ones finish until `impatience` aborts, and hands back the rest. */
  async stop(impatience: AbortSignal): Promise<void> {
    const { clock, log } = this.#options;
    this.#leaving = true;
    this.#uplink.leave();
    const handBack = (execution: Execution): void => execution.stop("The node is stopping.", { type: "release" });
    for (const execution of this.#executions.values()) if (execution.considering) handBack(execution);
    const running = [...this.#executions.values()].filter((execution) => execution.running).length;
    if (running > 0 && !impatience.aborted)
      log.info({ running }, "Stopping once the running jobs are done. Ctrl-C hands them back now.");
    while (!impatience.aborted && !(this.#executions.size === 0 && this.#uplink.settled)) await sleep(clock, 10);

    for (const execution of this.#executions.values()) handBack(execution);
    const deadline = clock.now() + LAST_WORDS;
    while (!this.#uplink.settled && this.#joined && clock.now() < deadline) await sleep(clock, 10);
    this.#uplink.close();
    this.#cashier?.close();
    for (const execution of this.#executions.values()) execution.abandon();
  }

  #onJoined(pool: string): void {
    this.#joined = true;
    this.#cashier = this.#options.reach.purse?.cashier((finding) => this.#uplink.tell(finding));
    for (const slots of this.#slots.values()) this.#refill(slots);
    this.#parts.loans.renew();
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

  #take({ runner, token, retries, job, addressed, lender, account }: Offer): void {
    const slots = this.#slots.get(runner);
    if (!slots || !job) return;
    const run = async (): Promise<void> => {
      const execution = new Execution(
        { job: toJob(job, addressed), token, retries, account },
        slots.runner,
        this.#parts,
      );
      this.#executions.set(token, execution);
      await execution.start();
      this.#executions.delete(token);
    };
    const seated = !this.#leaving && (lender ? this.#parts.loans.borrow(lender, run) : this.#seat(slots, run));
    if (!seated) this.#uplink.report(toReport({ type: "release" }, { jobId: job.id, token, runner }));
  }

  #seat(slots: Slots, run: () => Promise<void>): boolean {
    if (slots.asked === 0) return false;
    slots.asked--;
    slots.busy++;
    void run().then(() => {
      slots.busy--;
      this.#refill(slots);
    });
    return true;
  }

  #refill(slots: Slots): void {
    const free = slots.runner.getConcurrency() - slots.busy - slots.asked;
    if (free <= 0 || !this.#joined || this.#leaving) return;
    slots.asked += free;
    this.#uplink.want({ runner: slots.runner.getMeta().name, count: free, lender: "" });
  }
}

function describe(runner: JobRunner, defaultPrice: number): RunnerDescription {
  const { config, filter, template } = runner.getBlueprint();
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
  { results: _results, nodeId: _nodeId, input, encrypted, bid, ...job }: NonNullable<Offer["job"]>,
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
