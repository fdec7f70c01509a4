import { SetupError } from "../../base/errors.js";
import type { OutputOf } from "../../template/input-of.js";
import type { Sockets } from "../../template/sockets.js";
import type { JobContext } from "../context/job-context.js";
import type { RunnerMeta } from "../context/runner-info.js";
import { checkOptions } from "./check-options.js";
import { JobRunner } from "./job-runner.js";
import { RunnerConfig, type RunnerOptions } from "./runner-config.js";

const OWN_OPTIONS = ["name", "description", "price", "concurrency", "run"];

/**
 * The argument of `defineRunner`: the options of a `RunnerConfig`, plus the function that does the job.
 *
 * @example
 * ```ts
 * import type { RunnerDefinition } from "openagents-node";
 *
 * const sockets = { in: { text: { type: "string", required: true } } } as const;
 * const shout: RunnerDefinition<typeof sockets> = { name: "shout", sockets, run: (ctx) => ctx.input.text.toUpperCase() };
 * ```
 */
export interface RunnerDefinition<S extends Sockets> extends Omit<RunnerOptions<S>, "meta"> {
  /** The runner's name. Customers call it by this name in lower case, with hyphens for spaces. */
  name: string;
  /** What the runner does. */
  description?: string;
  /** Anything else to announce, such as `kind` or `tags`. */
  meta?: Partial<RunnerMeta>;
  /** How many jobs may run at once. The default is 1. */
  concurrency?: number;
  /** The price in millisats, or a function that computes it from the request. */
  price?: number | ((ctx: JobContext<S>) => Promise<number> | number);
  /** Does the job, and may be async. A string is the result as it is; any other value is sent as JSON. */
  run(ctx: JobContext<S>): NoInfer<OutputOf<S> | Promise<OutputOf<S>>>;
}

/**
 * Creates a runner from a function. The type of `ctx.input` follows from the sockets. For hooks other than `run`,
 * extend `JobRunner`.
 *
 * @example
 * ```ts
 * import { defineRunner } from "openagents-node";
 *
 * export const shout = defineRunner({
 *   name: "shout",
 *   sockets: { in: { text: { type: "string", required: true } } },
 *   run: ({ input }) => input.text.toUpperCase(),
 * });
 * ```
 */
export function defineRunner<const S extends Sockets>(definition: RunnerDefinition<S>): JobRunner<S> {
  const { name, description, meta, price, concurrency = 1, run, ...options } = definition;
  checkOptions(name, definition, [...OWN_OPTIONS, ...Object.keys(new RunnerConfig({ meta: { name } }))]);
  if (typeof run !== "function") throw new SetupError(`The runner "${name}" needs a run function.`);
  const prices = price === undefined || typeof price === "function" ? undefined : [{ amount: price }];
  const runner = new (class extends JobRunner<S> {
    override run(ctx: JobContext<S>): unknown {
      return definition.run(ctx);
    }
  })(new RunnerConfig<S>({ ...options, meta: { description, prices, ...meta, name } }));
  if (typeof price === "function") runner.getPrice = price;
  runner.setRunInParallel(true, concurrency);
  return runner;
}
