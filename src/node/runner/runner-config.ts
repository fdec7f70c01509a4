import { SECOND } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import type { JobFilter } from "../../nip90/filter.js";
import type { Amount } from "../../nip90/job.js";
import { GENERIC_REQUEST } from "../../nip90/kinds.js";
import type { Sockets } from "../../template/sockets.js";

/** What customers are told of a runner. */
export interface RunnerMeta {
  name: string;
  /** Gives a runner of a standard kind a key of its own, under which ordinary clients list it. Keep it stable. */
  id?: string;
  /** The request kind, from 5000 to 5999. The default is 5003, whose requests name their runner in `run-on`. */
  kind?: number;
  description?: string;
  /** `tool` says that a language model can use it as one. */
  tags?: readonly string[];
  tos?: string;
  privacy?: string;
  picture?: string;
  website?: string;
  author?: string;
  /** One price, in millisats. An empty list says that the runner is free, whatever PRICE_MSATS says. */
  prices?: readonly (Pick<Amount, "amount"> & Partial<Amount>)[];
  [field: string]: unknown;
}

export interface RunnerOptions<S extends Sockets = Sockets> {
  meta: RunnerMeta;
  /** Each pattern must match a whole value. By default, the kind and the `run-on` that the template has. */
  filter?: JobFilter;
  /** The mustache template of a request. By default, one is made from the sockets. */
  template?: string;
  /** JSON schemas of the inputs and outputs, by name. */
  sockets?: S;
  /** How many milliseconds `preRun` and `run` may take together. The default is 15 minutes. */
  timeout?: number;
  /** How often to run a job again after a time-out, or a throw of anything but a JobError. The default is 0. */
  retries?: number;
  /** Milliseconds before the first retry. The wait doubles with each one. The default is a second. */
  retryDelay?: number;
  /** Whether the customer pays before the run, which is the default, or is asked with the result. */
  payment?: "before" | "after";
  /** How many jobs each customer gets for free in a day (UTC). Keys are free, so this is a gift and not a limit. */
  freeJobsPerDay?: number;
}

export class RunnerConfig<const S extends Sockets = Sockets> {
  readonly meta: Readonly<RunnerMeta & { kind: number }>;
  readonly filter: JobFilter;
  readonly template: string | undefined;
  readonly sockets: S;
  readonly timeout: number;
  readonly retries: number;
  readonly retryDelay: number;
  readonly payment: "before" | "after";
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
  }
}
