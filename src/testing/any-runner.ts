import type { JobRunner } from "../node/runner/job-runner.js";

/** A runner, whatever its sockets. Runners with different sockets have no `JobRunner` type in common. */
export type AnyRunner = Pick<JobRunner, "getMeta" | "init">;
