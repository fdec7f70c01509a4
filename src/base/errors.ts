/**
 * Thrown by a runner to fail a job and tell the customer why. The message of any other error stays in the node's log,
 * since it may hold secrets. A job that fails with this error is never retried.
 *
 * @example
 * ```ts
 * import { defineRunner, JobError } from "openagents-node";
 *
 * export const root = defineRunner({
 *   name: "root",
 *   sockets: { in: { of: { type: "number", required: true } } },
 *   run({ input }) {
 *     if (input.of < 0) throw new JobError("Give a number that is not negative.");
 *     return Math.sqrt(input.of);
 *   },
 * });
 * ```
 */
export class JobError extends Error {
  override readonly name = "JobError";
}

/**
 * A mistake in a setting, a runner's declaration or a command. Its message says how to fix it, so it can be shown
 * without a stack trace.
 *
 * @example
 * ```ts
 * import { type OpenAgentsNode, SetupError } from "openagents-node";
 *
 * declare const node: OpenAgentsNode;
 * await node.start().catch((error: unknown) => console.error(error instanceof SetupError ? error.message : error));
 * ```
 */
export class SetupError extends Error {
  override readonly name = "SetupError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
