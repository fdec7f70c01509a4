import type { JobRunner } from "../node/runner/job-runner.js";

/**
 * A runner with any sockets. Runners with different sockets have no `JobRunner` type in common, so lists of them use
 * this.
 *
 * @example
 * ```ts
 * import { defineRunner } from "openagents-node";
 * import type { AnyRunner } from "openagents-node/testing";
 *
 * const stubs: AnyRunner[] = [defineRunner({ name: "summarize", run: () => "Short" })];
 * ```
 */
export type AnyRunner = Pick<JobRunner, "getMeta" | "init">;
