import type { Logger } from "../../base/logger.js";
import type { Job, JobInput } from "../../nip90/job.js";
import type { InputOf } from "../../template/input-of.js";
import type { Sockets } from "../../template/sockets.js";
import type { OpenAgentsNode } from "../node.js";
import type { JobRunner } from "../runner/job-runner.js";
import type { JobBilling } from "../worker/job-billing.js";
import { type Dealings, JobReach } from "./job-reach.js";

/** What a context is a view of: one run of one job. */
export interface Run extends Dealings {
  readonly node: OpenAgentsNode;
  readonly runner: JobRunner;
  readonly log: Logger;
  readonly retries: number;
  readonly billing: JobBilling;
  input(): Record<string, unknown>;
  inform(type: "progress" | "partial", text: string): void;
}

/** A job, as its runner sees it. */
export class JobContext<S extends Sockets = Sockets> extends JobReach {
  readonly #run: Run;

  constructor(run: Run) {
    super(run);
    this.#run = run;
  }

  /** The request as the `in` sockets describe it: checked, typed, and with the defaults filled in. */
  get input(): InputOf<S> {
    return this.#run.input() as InputOf<S>;
  }

  /** Aborts when the job is cancelled, expires, takes too long or passes to another node. */
  get signal(): AbortSignal {
    return this.#run.signal;
  }

  /** How many times the job has been retried before this run. */
  get retries(): number {
    return this.#run.retries;
  }

  /** Tells the customer how the job is going. */
  progress(text: string): void {
    this.#run.inform("progress", text);
  }

  /** Sends the customer a part of the result. */
  partial(content: string): void {
    this.#run.inform("partial", content);
  }

  /** Asks the customer for so many more millisats, and resolves once they are paid. Unpaid, the job ends there. */
  requestPayment(msats: number): Promise<void> {
    return this.#run.billing.request(msats);
  }

  getJob(): Job {
    return this.#run.job;
  }

  getNode(): OpenAgentsNode {
    return this.#run.node;
  }

  getRunner(): JobRunner {
    return this.#run.runner;
  }

  /** The node's own log, with the job's id. Nothing in it reaches the pool or the customer. */
  getLogger(): Logger {
    return this.#run.log;
  }

  /** The first input, or the first with this marker. */
  getJobInput(marker?: string): JobInput | undefined {
    return this.getJobInputs(marker)[0];
  }

  getJobInputs(marker?: string): JobInput[] {
    return this.#run.job.input.filter((input) => marker === undefined || input.marker === marker);
  }

  /** The param's first value. An empty one counts as absent. */
  getJobParamValue(key: string): string | undefined;
  getJobParamValue<Default>(key: string, fallback: Default): string | Default;
  getJobParamValue(key: string, fallback?: unknown): unknown {
    return this.getJobParamValues(key)[0] || fallback;
  }

  /** The values of all params with this key. Clients differ between `top_k` and `top-k`, so those are one key. */
  getJobParamValues(key: string, fallback: string[] = []): string[] {
    const same = (other: string): boolean => other.replaceAll("_", "-") === key.replaceAll("_", "-");
    const values = this.#run.job.param.flatMap((param) => (same(param.key) ? param.value : []));
    return values.length > 0 ? values : fallback;
  }

  getOutputFormat(): string {
    return this.#run.job.outputFormat || "application/json";
  }
}
