import { SECOND } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import type { JobFilter } from "../../nip90/filter.js";
import { GENERIC_REQUEST } from "../../nip90/kinds.js";
import type { Sockets } from "../../template/sockets.js";
import type { RunnerMeta } from "../context/runner-info.js";
import { checkOptions } from "./check-options.js";

/**
 * The options of `new RunnerConfig`.
 *
 * @example
 * ```ts
 * import type { RunnerOptions } from "openagents-node";
 *
 * const options: RunnerOptions = { meta: { name: "Translate", kind: 5002 }, timeout: 60_000, retries: 2 };
 * ```
 */
export interface RunnerOptions<S extends Sockets = Sockets> {
  /** What the runner announces about itself. */
  meta: RunnerMeta;
  /**
   * Which jobs the runner is offered. Each pattern must match a whole value. The default is the kind and the `run-on`
   * of the template.
   */
  filter?: JobFilter;
  /** The mustache template of a request. By default, one is made from the sockets. */
  template?: string;
  /** JSON schemas of the inputs and outputs, by name. */
  sockets?: S;
  /** How many milliseconds `preRun` and `run` may take together. The default is 15 minutes. */
  timeout?: number;
  /** How many times to run a job again after a time-out, or after any error but a `JobError`. The default is 0. */
  retries?: number;
  /** Milliseconds before the first retry. The wait doubles with each one. The default is a second. */
  retryDelay?: number;
  /** Whether the customer pays before the run, which is the default, or gets the invoice with the result. */
  payment?: "before" | "after";
  /**
   * How many jobs each customer gets for free in a day (UTC). Anyone can make new keys, so this does not limit the
   * total.
   */
  freeJobsPerDay?: number;
}

/**
 * The configuration of a `JobRunner`: its options, with defaults filled in. It is validated when the runner is
 * registered.
 *
 * @example
 * ```ts
 * import { RunnerConfig } from "openagents-node";
 *
 * const config = new RunnerConfig({
 *   meta: { name: "Shout", description: "Turns a text to upper case" },
 *   sockets: { in: { text: { type: "string", required: true } } },
 * });
 * ```
 */
export class RunnerConfig<const S extends Sockets = Sockets> {
  /** What the runner announces about itself. */
  readonly meta: Readonly<RunnerMeta & { kind: number }>;
  /** Which jobs the runner is offered. */
  readonly filter: JobFilter;
  /** The mustache template of a request, if one was given. */
  readonly template: string | undefined;
  /** JSON schemas of the inputs and outputs, by name. */
  readonly sockets: S;
  /** How many milliseconds `preRun` and `run` may take together. */
  readonly timeout: number;
  /** How many times a failed job is run again. */
  readonly retries: number;
  /** Milliseconds before the first retry. */
  readonly retryDelay: number;
  /** Whether the customer pays before or after the run. */
  readonly payment: "before" | "after";
  /** How many jobs each customer gets for free in a day. */
  readonly freeJobsPerDay: number;

  constructor(options: RunnerOptions<S>) {
    this.meta = { ...options.meta, kind: options.meta?.kind ?? GENERIC_REQUEST };
    this.filter = options.filter ?? {};
    this.template = options.template;
    this.sockets = options.sockets ?? ({} as S);
    this.timeout = options.timeout ?? TIMING.run;
    this.retries = options.retries ?? 0;
    this.retryDelay = options.retryDelay ?? SECOND;
    this.payment = options.payment ?? "before";
    this.freeJobsPerDay = options.freeJobsPerDay ?? 0;
    checkOptions(this.meta.name, options, Object.keys(this));
  }
}
