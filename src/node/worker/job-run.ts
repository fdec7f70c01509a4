import { setMaxListeners } from "node:events";
import type { Clock } from "../../base/clock.js";
import { LIMITS } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import type { Job } from "../../nip90/job.js";
import type { OfferMessage } from "../../rpc/stream.js";
import type { Run } from "../context/job-context.js";
import type { NodeServices } from "../context/node-services.js";
import { SubJobClient, type SubJobClientDeps } from "../context/sub-job-client.js";
import type { OpenAgentsNode } from "../node.js";
import { checkReportSize, type ReportBody } from "../pool/report-queue.js";
import type { JobRunner } from "../runner/job-runner.js";
import { JobBilling } from "./job-billing.js";
import type { SlotLending } from "./slot-lending.js";

export interface RunParts {
  node: OpenAgentsNode;
  lending: SlotLending;
  services: NodeServices;
  defaultPrice: number;
  clock: Clock;
  log: Logger;
}

export type OfferedJob = Pick<OfferMessage, "token" | "retries" | "account"> & { job: Job };

/** The execution that a run belongs to. */
export interface Course {
  readonly signal: AbortSignal;
  readonly running: boolean;
  tell(word: ReportBody): void;
}

/** What one run of a job works with. Most jobs need little of it, so each part is made at its first use. */
export class JobRun implements Run {
  readonly job: Job;
  readonly node: OpenAgentsNode;
  readonly runner: JobRunner;
  readonly retries: number;
  readonly #account: OfferMessage["account"];
  readonly #parts: RunParts;
  readonly #course: Course;
  #input?: { value: Record<string, unknown> } | { error: unknown };
  #log?: Logger;
  #subJobs?: SubJobClient;
  #billing?: JobBilling;
  #feedback = 0;

  constructor(offer: OfferedJob, runner: JobRunner, parts: RunParts, course: Course) {
    this.job = offer.job;
    this.node = parts.node;
    this.runner = runner;
    this.retries = offer.retries;
    this.#account = offer.account;
    this.#parts = parts;
    this.#course = course;
  }

  get signal(): AbortSignal {
    return this.#course.signal;
  }

  get log(): Logger {
    this.#log ??= this.#parts.log.child({ job: this.job.id, runner: this.runner.getMeta().name });
    return this.#log;
  }

  get services(): NodeServices {
    // Every call that the job has under way listens.
    setMaxListeners(0, this.signal);
    return this.#parts.services;
  }

  get clock(): Clock {
    return this.#parts.clock;
  }

  get subJobs(): SubJobClient {
    const { job, signal, services, clock, log } = this;
    const lend: SubJobClientDeps["lend"] = (wait) =>
      this.#parts.lending.lendDuring(job.id, this.runner.getMeta().name, wait);
    this.#subJobs ??= new SubJobClient({ job, signal, services, clock, log, lend });
    return this.#subJobs;
  }

  get billing(): JobBilling {
    const { job, runner, signal, clock, log } = this;
    const { services, defaultPrice } = this.#parts;
    this.#billing ??= new JobBilling({
      job,
      runner,
      signal,
      clock,
      log,
      defaultPrice,
      report: (word) => this.#course.tell(word),
      account: this.#account,
      nodeWallet: services.nodeWallet,
    });
    return this.#billing;
  }

  /** The sale, if anything has needed one. */
  get saleSoFar(): JobBilling | undefined {
    return this.#billing;
  }

  /** The input has been read, and did not fit the sockets. */
  get inputRefused(): boolean {
    return this.#input !== undefined && "error" in this.#input;
  }

  input(): Record<string, unknown> {
    try {
      this.#input ??= { value: this.runner.getResolvedConfig().template.read(this.job) };
    } catch (error) {
      this.#input = { error };
    }
    if ("error" in this.#input) throw this.#input.error;
    return this.#input.value;
  }

  inform(type: "progress" | "partial", text: string): void {
    // The pool says when the limit is reached, so it is sent one more than that.
    if (!this.#course.running || this.#feedback++ > LIMITS.feedbackPerJob) return;
    this.#course.tell({ type, text: checkReportSize(String(text), "feedback") });
  }
}
