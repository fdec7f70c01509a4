import { SetupError } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import type { JobFilter } from "../../nip90/filter.js";
import type { Sockets } from "../../template/sockets.js";
import type { JobContext } from "../context/job-context.js";
import type { RunnerHost } from "../context/runner-host.js";
import type { RunnerInfo } from "../context/runner-info.js";
import { type ResolvedRunnerConfig, resolveRunnerConfig } from "./resolved-config.js";
import type { RunnerConfig } from "./runner-config.js";

const PARALLEL_JOBS = 64;

/**
 * A service that customers can call. One instance serves all its jobs, and each job goes through `canRun`, `preRun`,
 * `run` and `postRun`. With `JobRunner<typeof sockets>`, `ctx.input` is typed.
 *
 * @example
 * ```ts
 * import { type JobContext, JobRunner, RunnerConfig } from "openagents-node";
 *
 * const sockets = { in: { text: { type: "string", required: true } } } as const;
 *
 * export class Shout extends JobRunner<typeof sockets> {
 *   constructor() {
 *     super(new RunnerConfig({ meta: { name: "Shout" }, sockets }));
 *   }
 *
 *   override run(ctx: JobContext<typeof sockets>): string {
 *     return ctx.input.text.toUpperCase();
 *   }
 * }
 * ```
 */
export abstract class JobRunner<S extends Sockets = Sockets> implements RunnerInfo<S> {
  readonly #config: RunnerConfig<S>;
  #resolved?: ResolvedRunnerConfig;
  #concurrency = 1;

  constructor(config: RunnerConfig<S>) {
    this.#config = config;
  }

  /** Called once, before the node joins its pool. If it throws, `node.start()` rejects. */
  init(_node: RunnerHost): Promise<void> | void {}

  /** Called `NODE_TPS` times a second while the node runs. Calls never overlap, and an error is only logged. */
  loop(_node: RunnerHost): Promise<void> | void {}

  /**
   * Decides whether to take a job. Only `false` declines, and leaves the job to other runners. After a throw, or after
   * 10 s, it is asked again up to three times. It is not asked about a job that has been invoiced.
   */
  canRun(_ctx: JobContext<S>): Promise<boolean> | boolean {
    return true;
  }

  /**
   * Returns the job's price in millisats, where that depends on the request. For `undefined`, `meta.prices` or
   * `PRICE_MSATS` applies.
   */
  getPrice(_ctx: JobContext<S>): Promise<number | undefined> | number | undefined {
    return undefined;
  }

  /** Called once the job is claimed and its input validated. If it throws, the job fails. */
  preRun(_ctx: JobContext<S>): Promise<void> | void {}

  /** Does the job, and may be async. A string is the result as it is; any other value is sent as JSON. */
  abstract run(ctx: JobContext<S>): unknown;

  /** Called after `run` has returned or thrown. The job's outcome is fixed by then, so an error here is only logged. */
  postRun(_ctx: JobContext<S>): Promise<void> | void {}

  /** Lets up to `limit` jobs run at once, instead of one. Call it in the constructor or in `init`. */
  setRunInParallel(parallel: boolean, limit = PARALLEL_JOBS): void {
    if (!Number.isInteger(limit) || limit < 1 || limit > LIMITS.slotsPerRunner) {
      throw new SetupError(`A runner can run from 1 to ${LIMITS.slotsPerRunner} jobs at once, not ${limit}.`);
    }
    this.#concurrency = parallel ? limit : 1;
  }

  /** Returns whether the runner takes more than one job at a time. */
  isRunInParallel(): boolean {
    return this.#concurrency > 1;
  }

  /**
   * Returns how many jobs may run at once.
   * @internal
   */
  getConcurrency(): number {
    return this.#concurrency;
  }

  /** Returns what the runner announces about itself. */
  getMeta(): RunnerConfig["meta"] {
    return this.#config.meta;
  }

  /** Returns the filter that selects the runner's jobs, with its defaults filled in. */
  getFilter(): JobFilter {
    return this.getResolvedConfig().filter;
  }

  /** Returns the mustache template of a request: the configured one, or the one made from the sockets. */
  getTemplate(): string {
    return this.getResolvedConfig().source;
  }

  /** Returns the JSON schemas of the runner's inputs and outputs. */
  getSockets(): S {
    return this.#config.sockets;
  }

  /**
   * Returns the validated configuration, or throws a SetupError that says how to fix it.
   * @internal
   */
  getResolvedConfig(): ResolvedRunnerConfig {
    this.#resolved ??= resolveRunnerConfig(this.#config);
    return this.#resolved;
  }
}
