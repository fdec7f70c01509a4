import type { Clock } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import type { Job } from "../../nip90/job.js";
import type { JobFiles } from "./files/job-files.js";
import type { JobSteps } from "./job-steps.js";
import type { NodeServices } from "./node-services.js";
import type { RunnerHost } from "./runner-host.js";
import type { RunnerInfo } from "./runner-info.js";
import type { SubJobClient } from "./sub-job-client.js";

/** What a `JobContext` needs from the run behind it. The worker's `JobRun` implements it. */
export interface RunHandle {
  readonly job: Job;
  readonly node: RunnerHost;
  readonly runner: RunnerInfo;
  readonly retries: number;
  readonly signal: AbortSignal;
  readonly log: Logger;
  readonly clock: Clock;
  readonly services: NodeServices;
  readonly subJobs: SubJobClient;
  readonly steps: JobSteps;
  readonly files: JobFiles;
  readonly billing: { readonly paid: number; request(msats: number): Promise<void> };
  /** Returns the validated input, or throws a JobError that names the socket at fault. */
  input(): Record<string, unknown>;
  sendFeedback(type: "progress" | "partial", text: string): void;
}
