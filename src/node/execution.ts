import { setMaxListeners } from "node:events";
import { type Cancel, type Clock, SECOND } from "../base/clock.js";
import { JobError } from "../base/errors.js";
import { LIMITS, TIMING } from "../base/limits.js";
import type { Logger } from "../base/logger.js";
import type { Job } from "../nip90/job.js";
import type { Offer } from "../rpc/stream.js";
import { failureOf, loggable, retryOf } from "./failure.js";
import { JobContext, type Run } from "./job-context.js";
import type { JobRunner } from "./job-runner.js";
import type { Loans } from "./loans.js";
import type { OpenAgentsNode } from "./node.js";
import { DEFERRAL, Sale } from "./payments/sale.js";
import type { Reach } from "./reach.js";
import { toReport, type Word, withinLimit } from "./reports.js";
import { type SubJobParts, SubJobs } from "./sub-jobs.js";
import type { Uplink } from "./uplink.js";

export interface ExecutionParts {
  node: OpenAgentsNode;
  uplink: Uplink;
  loans: Loans;
  reach: Reach;
  defaultPrice: number;
  clock: Clock;
  log: Logger;
}

/** One offered job on its way through a runner. It gives the pool one last word at most. */
export class Execution implements Run {
  readonly job: Job;
  readonly node: OpenAgentsNode;
  readonly runner: JobRunner;
  readonly retries: number;
  readonly #token: string;
  readonly #account: Offer["account"];
  readonly #parts: ExecutionParts;
  readonly #abort = new AbortController();
  readonly #context = new JobContext(this);
  #phase: "considering" | "running" | "over" = "considering";
  #input?: { value: Record<string, unknown> } | { error: unknown };
  #log?: Logger;
  #subJobs?: SubJobs;
  #sale?: Sale;
  #feedback = 0;
  #cancelDeadline?: Cancel;
  #abandon = (): void => {};

  constructor(
    offer: Pick<Offer, "token" | "retries" | "account"> & { job: Job },
    runner: JobRunner,
    parts: ExecutionParts,
  ) {
    this.job = offer.job;
    this.#token = offer.token;
    this.#account = offer.account;
    this.retries = offer.retries;
    this.node = parts.node;
    this.runner = runner;
    this.#parts = parts;
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  get log(): Logger {
    this.#log ??= this.#parts.log.child({ job: this.job.id, runner: this.runner.getMeta().name });
    return this.#log;
  }

  get reach(): Reach {
    // Every call that the job has under way listens.
    setMaxListeners(0, this.signal);
    return this.#parts.reach;
  }

  get clock(): Clock {
    return this.#parts.clock;
  }

  get subJobs(): SubJobs {
    const { job, signal, reach, clock, log } = this;
    const lend: SubJobParts["lend"] = (wait) => this.#parts.loans.during(job.id, this.runner.getMeta().name, wait);
    this.#subJobs ??= new SubJobs({ job, signal, reach, clock, log, lend });
    return this.#subJobs;
  }

  get sale(): Sale {
    const { job, runner, signal, clock, log } = this;
    const { reach, defaultPrice } = this.#parts;
    const say = (word: Word): void => void (this.running && this.#say(word));
    this.#sale ??= new Sale({
      job,
      runner,
      signal,
      clock,
      log,
      defaultPrice,
      say,
      account: this.#account,
      purse: reach.purse,
    });
    return this.#sale;
  }

  get considering(): boolean {
    return this.#phase === "considering";
  }

  get running(): boolean {
    return this.#phase === "running";
  }

  /** Resolves once the runner's slot is free again. */
  start(): Promise<void> {
    return new Promise<void>((resolve) => {
      this.#abandon = resolve;
      void this.#perform().then(resolve);
    }).then(() => this.#cancelDeadline?.());
  }

  /** Aborts the job, and tells the pool nothing more of it than `word`. */
  stop(reason: string, word?: Word): void {
    if (this.#phase === "over") return;
    if (this.considering) this.abandon();
    this.#end(word);
    this.#abort.abort(new Error(reason));
    // A runner that ignores its signal keeps the slot for a while, but must not stop all later jobs.
    this.#setDeadline(TIMING.grace, () => {
      this.log.warn("The runner has not returned since its job was aborted, so its slot goes to the next job.");
      this.abandon();
    });
  }

  /** Frees the slot without waiting for the runner. */
  abandon(): void {
    this.#abandon();
  }

  input(): Record<string, unknown> {
    try {
      this.#input ??= { value: this.runner.getBlueprint().template.read(this.job) };
    } catch (error) {
      this.#input = { error };
    }
    if ("error" in this.#input) throw this.#input.error;
    return this.#input.value;
  }

  inform(type: "progress" | "partial", text: string): void {
    // The pool says when the limit is reached, so it is sent one more than that.
    if (this.#phase !== "running" || this.#feedback++ > LIMITS.feedbackPerJob) return;
    this.#say({ type, text: withinLimit(String(text), "feedback") });
  }

  async #perform(): Promise<void> {
    const deadline = this.clock.now() + TIMING.offer;
    const wanted = await this.#consider(deadline);
    if (!this.considering) return;
    if (!wanted) return this.#end({ type: "decline" });
    const instead = this.#parts.reach.purse && (await this.#price(deadline));
    if (!this.considering) return;
    if (instead) return this.#end(instead);
    this.#phase = "running";
    this.#say({ type: "claim" });
    // The claim must have left before the runner can block the event loop, or crash the process.
    await this.#parts.uplink.flushed();
    if (!this.signal.aborted) await this.#run();
  }

  async #consider(deadline: number): Promise<boolean> {
    const { clock } = this.#parts;
    const tooSlow = (): void => {
      this.log.warn(`canRun took over ${TIMING.offer / SECOND} s, so the job is left to other runners.`);
      this.stop("canRun took too long.", { type: "decline" });
    };
    this.#setDeadline(TIMING.offer, tooSlow);
    try {
      return await this.runner.canRun(this.#context);
    } catch (error) {
      // A bad input is the customer's to hear of, even if `canRun` was the first to read it.
      if (error instanceof JobError && this.#input && "error" in this.#input) return true;
      this.log.error({ err: loggable(this, error) }, "canRun threw, so the job is left to other runners.");
      return false;
    } finally {
      if (this.considering && clock.now() > deadline) tooSlow();
    }
  }

  /** A request is checked against its sockets before it is priced, so that nobody pays to hear of a typing error. */
  async #price(deadline: number): Promise<Word | undefined> {
    this.#setDeadline(deadline - this.clock.now(), () => this.stop("Pricing took too long.", DEFERRAL));
    try {
      if (!this.runner.getBlueprint().template.unreadable) this.input();
      return await this.sale.open(this.#context);
    } catch (error) {
      return failureOf(this, error);
    }
  }

  async #run(): Promise<void> {
    const { config, template } = this.runner.getBlueprint();
    this.#setDeadline(config.timeout, () => {
      const message = `The job took longer than ${config.timeout / SECOND} s.`;
      this.log.warn(message);
      this.stop(message, retryOf(this) ?? { type: "fail", text: message });
    });
    let ran = false;
    try {
      if (!template.unreadable) this.input();
      await this.runner.preRun(this.#context);
      this.signal.throwIfAborted();
      ran = true;
      const result = await this.runner.run(this.#context);
      const text = typeof result === "string" ? result : (JSON.stringify(result) ?? "");
      // The work is done, and a slow wallet must not turn it into a time-out.
      if (this.running) this.#cancelDeadline?.();
      this.#end({
        type: "complete",
        text: withinLimit(text, "result"),
        invoice: (this.#sale && (await this.#sale.close())) ?? "",
      });
    } catch (error) {
      if (this.#phase === "running") this.#end(failureOf(this, error));
    }
    try {
      if (ran) await this.runner.postRun(this.#context);
    } catch (error) {
      this.log.error({ err: loggable(this, error) }, "postRun threw. The job's outcome stands.");
    }
  }

  #end(word?: Word): void {
    if (this.#phase === "over") return;
    this.#phase = "over";
    this.#setDeadline(this.runner.getBlueprint().config.timeout, () => {
      this.log.warn("postRun has not returned in time, so its slot goes to the next job.");
      this.abandon();
    });
    if (word) this.#say(word);
  }

  #say(word: Word): void {
    const runner = this.runner.getMeta().name;
    this.#parts.uplink.report(toReport(word, { jobId: this.job.id, token: this.#token, runner }));
  }

  #setDeadline(delay: number, task: () => void): void {
    this.#cancelDeadline?.();
    this.#cancelDeadline = this.#parts.clock.after(delay, task);
  }
}
