import type { JobRunner } from "./job-runner.js";

/**
 * A runner with any sockets. Runners with different sockets have no `JobRunner` type in common, so lists of them use
 * this.
 *
 * @example
 * ```ts
 * import { type AnyRunner, defineRunner } from "openagents-node";
 *
 * const stubs: AnyRunner[] = [defineRunner({ name: "summarize", run: () => "Short" })];
 * ```
 */
export type AnyRunner = Pick<JobRunner, "getMeta" | "init">;
