import { SetupError } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import type { JobFilter } from "../../nip90/filter.js";
import type { Sockets } from "../../template/sockets.js";
import type { JobContext } from "../context/job-context.js";
import type { OpenAgentsNode } from "../node.js";
import { type ResolvedRunnerConfig, resolveRunnerConfig } from "./resolved-config.js";
import type { RunnerConfig } from "./runner-config.js";

const PARALLEL_JOBS = 64;

/**
 * A service that customers can call. One instance serves all its jobs, each through
 * `canRun` → `preRun` → `run` → `postRun`. With `JobRunner<typeof sockets>`, `ctx.input` is typed.
 */
export abstract class JobRunner<S extends Sockets = Sockets> {
  readonly #config: RunnerConfig<S>;
  #resolved?: ResolvedRunnerConfig;
  #concurrency = 1;

  constructor(config: RunnerConfig<S>) {
    this.#config = config;
  }

  /** Called once, before the node joins its pool. A throw stops the start. */
  init(_node: OpenAgentsNode): Promise<void> | void {}

  /** Called NODE_TPS times a second while the node runs, and never while the last call is still under way. */
  loop(_node: OpenAgentsNode): Promise<void> | void {}

  /** Whether to take the job. After a no, a throw or 10 s, it is left to other runners and its customer told nothing. */
  canRun(_ctx: JobContext<S>): Promise<boolean> | boolean {
    return true;
  }

  /** The job's price in millisats, where that depends on the request. By default, `meta.prices` or PRICE_MSATS. */
  getPrice(_ctx: JobContext<S>): Promise<number | undefined> | number | undefined {
    return undefined;
  }

  preRun(_ctx: JobContext<S>): Promise<void> | void {}

  /** Does the job. A text is the result as it is; any other value is sent as JSON. */
  abstract run(ctx: JobContext<S>): unknown;

  /** Called after `run` has returned or thrown. The outcome is settled by then, and a throw here is only logged. */
  postRun(_ctx: JobContext<S>): Promise<void> | void {}

  /** Lets up to `limit` jobs run at once, instead of one. Call it in the constructor or in `init`. */
  setRunInParallel(parallel: boolean, limit = PARALLEL_JOBS): void {
    if (!Number.isInteger(limit) || limit < 1 || limit > LIMITS.slotsPerRunner) {
      throw new SetupError(`A runner can run from 1 to ${LIMITS.slotsPerRunner} jobs at once, not ${limit}.`);
    }
    this.#concurrency = parallel ? limit : 1;
  }

  isRunInParallel(): boolean {
    return this.#concurrency > 1;
  }

  /** How many jobs may run at once. */
  getConcurrency(): number {
    return this.#concurrency;
  }

  getMeta(): RunnerConfig["meta"] {
    return this.#config.meta;
  }

  getFilter(): JobFilter {
    return this.getResolvedConfig().filter;
  }

  getTemplate(): string {
    return this.getResolvedConfig().source;
  }

  getSockets(): S {
    return this.#config.sockets;
  }

  /** The configuration, completed and checked. Throws a SetupError that says how to mend it. */
  getResolvedConfig(): ResolvedRunnerConfig {
    this.#resolved ??= resolveRunnerConfig(this.#config);
    return this.#resolved;
  }
}
