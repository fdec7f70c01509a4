import type { JobFilter } from "../../nip90/filter.js";
import type { Amount } from "../../nip90/job.js";
import type { Sockets } from "../../template/sockets.js";

/**
 * What a runner announces about itself. All of it is public.
 *
 * @example
 * ```ts
 * import type { RunnerMeta } from "openagents-node";
 *
 * const meta: RunnerMeta = { name: "Translate", kind: 5002, tags: ["tool"], prices: [{ amount: 1000 }] };
 * ```
 */
export interface RunnerMeta {
  /** The runner's name, which must be unique on its node. */
  name: string;
  /** Gives a runner of a standard kind its own Nostr key, under which ordinary clients list it. Keep it stable. */
  id?: string;
  /** The request kind, from 5000 to 5999. The default is 5003, whose requests name their runner in `run-on`. */
  kind?: number;
  /** What the runner does. */
  description?: string;
  /** Keywords for discovery. The tag `tool` says that a language model can use the runner as a tool. */
  tags?: readonly string[];
  /** The URL of the terms of service. */
  tos?: string;
  /** The URL of the privacy policy. */
  privacy?: string;
  /** The URL of an image. */
  picture?: string;
  /** The URL of the runner's website. */
  website?: string;
  /** Who wrote the runner. */
  author?: string;
  /** At most one price, in millisats. An empty list makes the runner free, even if `PRICE_MSATS` is set. */
  prices?: readonly (Pick<Amount, "amount"> & Partial<Amount>)[];
  /** Any other field is announced as it is. */
  [field: string]: unknown;
}

/**
 * A runner as its jobs see it: `JobRunner` without its hooks. It is returned by `ctx.getRunner()`.
 *
 * @example
 * ```ts
 * import { defineRunner, type RunnerInfo } from "openagents-node";
 *
 * const signature = (runner: RunnerInfo): string => `Made by ${runner.getMeta().name}`;
 * export const greet = defineRunner({ name: "greet", run: (ctx) => `Hello. ${signature(ctx.getRunner())}` });
 * ```
 */
export interface RunnerInfo<S extends Sockets = Sockets> {
  /** Returns what the runner announces about itself. */
  getMeta(): Readonly<RunnerMeta & { kind: number }>;
  /** Returns the filter that selects the runner's jobs, with its defaults filled in. */
  getFilter(): JobFilter;
  /** Returns the mustache template of a request: the configured one, or the one made from the sockets. */
  getTemplate(): string;
  /** Returns the JSON schemas of the runner's inputs and outputs. */
  getSockets(): S;
  /** Returns whether the runner takes more than one job at a time. */
  isRunInParallel(): boolean;
}
