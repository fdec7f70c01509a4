import { randomBytes } from "node:crypto";
import { backoff } from "../../base/backoff.js";
import { MINUTE } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import type { Job } from "../../nip90/job.js";
import type { ReportBody } from "../pool/report-queue.js";
import type { JobRunner } from "../runner/job-runner.js";

const LONGEST_RETRY_DELAY = 5 * MINUTE;

/** The run in which something was thrown. */
interface FailedRun {
  readonly job: Job;
  readonly runner: JobRunner;
  readonly retries: number;
  readonly log: Logger;
}

/** What the pool is told of an error that ends a run. */
export function failureReport(run: FailedRun, error: unknown): ReportBody {
  if (error instanceof JobError) return { type: "fail", text: error.message.slice(0, LIMITS.resultBytes) };
  // Any other error may hold the operator's secrets.
  const reference = randomBytes(4).toString("hex");
  const retry = retryReport(run);
  run.log.error(
    { err: loggableError(run, error), reference },
    retry ? "The job failed, and will be retried." : "The job failed.",
  );
  return retry ?? { type: "fail", text: `The job failed. The provider's log has the cause, under ${reference}.` };
}

/** Gives nothing once the runner's retries are used up. */
export function retryReport({ runner, retries }: FailedRun): ReportBody | undefined {
  const { retries: allowed, retryDelay } = runner.getResolvedConfig().config;
  if (retries >= allowed) return undefined;
  return { type: "retry", delay: backoff(retries + 1, retryDelay, Math.max(2 * retryDelay, LONGEST_RETRY_DELAY)) };
}

/** An error's message and fields may quote an encrypted job's input. */
export function loggableError({ job }: FailedRun, error: unknown): unknown {
  if (!job.encrypted) return error;
  if (!(error instanceof Error)) return typeof error;
  const end = (error.stack ?? "").indexOf(error.message) + error.message.length;
  return { name: error.name, frames: error.stack?.slice(end).match(/(?<=^ {4}at ).*/gm) };
}
