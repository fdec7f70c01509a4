import { type Cancel, SECOND } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import { TIMING } from "../../base/limits.js";
import { JobContext } from "../context/job-context.js";
import type { PoolStream } from "../pool/pool-stream.js";
import { checkReportSize, type ReportBody, toReport } from "../pool/report-queue.js";
import type { JobRunner } from "../runner/job-runner.js";
import { failureReport, loggableError, retryReport } from "./failure.js";
import { DEFER_PRICING } from "./job-billing.js";
import { type Course, JobRun, type OfferedJob, type RunParts } from "./job-run.js";

export interface ExecutionParts extends RunParts {
  stream: PoolStream;
}

/** One offered job on its way through a runner. It gives the pool one last word at most. */
export class Execution implements Course {
  readonly run: JobRun;
  readonly #token: string;
  readonly #parts: ExecutionParts;
  readonly #abort = new AbortController();
  readonly #context: JobContext;
  #phase: "considering" | "running" | "over" = "considering";
  #cancelDeadline?: Cancel;
  #abandon = (): void => {};

  constructor(offer: OfferedJob, runner: JobRunner, parts: ExecutionParts) {
    this.run = new JobRun(offer, runner, parts, this);
    this.#context = new JobContext(this.run);
    this.#token = offer.token;
    this.#parts = parts;
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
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
  stop(reason: string, word?: ReportBody): void {
    if (this.#phase === "over") return;
    if (this.considering) this.abandon();
    this.#end(word);
    this.#abort.abort(new Error(reason));
    // A runner that ignores its signal keeps the slot for a while, but must not stop all later jobs.
    this.#setDeadline(TIMING.grace, () => {
      this.run.log.warn("The runner has not returned since its job was aborted, so its slot goes to the next job.");
      this.abandon();
    });
  }

  /** Frees the slot without waiting for the runner. */
  abandon(): void {
    this.#abandon();
  }

  /** Passes a word on to the pool, for as long as the job runs. */
  tell(word: ReportBody): void {
    if (this.running) this.#say(word);
  }

  async #perform(): Promise<void> {
    const deadline = this.#parts.clock.now() + TIMING.offer;
    const wanted = await this.#consider(deadline);
    if (!this.considering) return;
    if (!wanted) return this.#end({ type: "decline" });
    const instead = this.#parts.services.nodeWallet && (await this.#price(deadline));
    if (!this.considering) return;
    if (instead) return this.#end(instead);
    this.#phase = "running";
    this.#say({ type: "claim" });
    // The claim must have left before the runner can block the event loop, or crash the process.
    await this.#parts.stream.flushed();
    if (!this.signal.aborted) await this.#work();
  }

  async #consider(deadline: number): Promise<boolean> {
    const { clock } = this.#parts;
    const tooSlow = (): void => {
      this.run.log.warn(`canRun took over ${TIMING.offer / SECOND} s, so the job is left to other runners.`);
      this.stop("canRun took too long.", { type: "decline" });
    };
    this.#setDeadline(TIMING.offer, tooSlow);
    try {
      return await this.run.runner.canRun(this.#context);
    } catch (error) {
      // A bad input is the customer's to hear of, even if `canRun` was the first to read it.
      if (error instanceof JobError && this.run.inputRefused) return true;
      this.run.log.error({ err: loggableError(this.run, error) }, "canRun threw, so the job is left to other runners.");
      return false;
    } finally {
      if (this.considering && clock.now() > deadline) tooSlow();
    }
  }

  /** A request is checked against its sockets before it is priced, so that nobody pays to hear of a typing error. */
  async #price(deadline: number): Promise<ReportBody | undefined> {
    this.#setDeadline(deadline - this.#parts.clock.now(), () => this.stop("Pricing took too long.", DEFER_PRICING));
    try {
      if (!this.run.runner.getResolvedConfig().template.unreadable) this.run.input();
      return await this.run.billing.beforeRun(this.#context);
    } catch (error) {
      return failureReport(this.run, error);
    }
  }

  async #work(): Promise<void> {
    const { config, template } = this.run.runner.getResolvedConfig();
    this.#setDeadline(config.timeout, () => {
      const message = `The job took longer than ${config.timeout / SECOND} s.`;
      this.run.log.warn(message);
      this.stop(message, retryReport(this.run) ?? { type: "fail", text: message });
    });
    let ran = false;
    try {
      if (!template.unreadable) this.run.input();
      await this.run.runner.preRun(this.#context);
      this.signal.throwIfAborted();
      ran = true;
      const result = await this.run.runner.run(this.#context);
      const text = typeof result === "string" ? result : (JSON.stringify(result) ?? "");
      // The work is done, and a slow wallet must not turn it into a time-out.
      if (this.running) this.#cancelDeadline?.();
      const billing = this.run.saleSoFar;
      this.#end({
        type: "complete",
        text: checkReportSize(text, "result"),
        invoice: (billing && (await billing.invoiceForResult())) ?? "",
      });
    } catch (error) {
      if (this.running) this.#end(failureReport(this.run, error));
    }
    try {
      if (ran) await this.run.runner.postRun(this.#context);
    } catch (error) {
      this.run.log.error({ err: loggableError(this.run, error) }, "postRun threw. The job's outcome stands.");
    }
  }

  #end(word?: ReportBody): void {
    if (this.#phase === "over") return;
    this.#phase = "over";
    this.#setDeadline(this.run.runner.getResolvedConfig().config.timeout, () => {
      this.run.log.warn("postRun has not returned in time, so its slot goes to the next job.");
      this.abandon();
    });
    if (word) this.#say(word);
  }

  #say(word: ReportBody): void {
    const runner = this.run.runner.getMeta().name;
    this.#parts.stream.report(toReport(word, { jobId: this.run.job.id, token: this.#token, runner }));
  }

  #setDeadline(delay: number, task: () => void): void {
    this.#cancelDeadline?.();
    this.#cancelDeadline = this.#parts.clock.after(delay, task);
  }
}
