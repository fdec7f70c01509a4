import { SetupError } from "../../base/errors.js";
import type { Sockets } from "../../template/sockets.js";
import type { JobContext } from "../context/job-context.js";
import { JobRunner } from "./job-runner.js";
import { RunnerConfig, type RunnerMeta, type RunnerOptions } from "./runner-config.js";

export interface RunnerDefinition<S extends Sockets> extends Omit<RunnerOptions<S>, "meta"> {
  /** Customers call it by this name, in lower case and with hyphens for spaces. */
  name: string;
  description?: string;
  meta?: Partial<RunnerMeta>;
  /** How many jobs may run at once. The default is 1. */
  concurrency?: number;
  /** In millisats. */
  price?: number | ((ctx: JobContext<S>) => Promise<number> | number);
  run(ctx: JobContext<S>): unknown;
}

/** A runner that needs nothing but `run`. The type of `ctx.input` follows from the sockets. */
export function defineRunner<const S extends Sockets>(definition: RunnerDefinition<S>): JobRunner<S> {
  const { name, description, meta, price, concurrency = 1 } = definition;
  if (typeof definition.run !== "function") throw new SetupError(`The runner "${name}" needs a run function.`);
  const prices = price === undefined || typeof price === "function" ? undefined : [{ amount: price }];
  const runner = new (class extends JobRunner<S> {
    override run(ctx: JobContext<S>): unknown {
      return definition.run(ctx);
    }
  })(new RunnerConfig<S>({ ...definition, meta: { description, prices, ...meta, name } }));
  if (typeof price === "function") runner.getPrice = price;
  runner.setRunInParallel(true, concurrency);
  return runner;
}
