import { TIMING } from "../../base/limits.js";
import type { Job } from "../../nip90/job.js";
import type { WorkerProgress } from "../../nip90/worker-progress.js";
import type { Job as JobMessage } from "../../rpc/generated/Job.js";
import type { JobState } from "../../rpc/generated/JobState.js";
import type { JobRecord } from "../../store/tables/job-record.js";

/** A job as existing SDKs read it. */
export function jobMessage(job: Job, results: JobState[] = [], nodeId = ""): JobMessage {
  return {
    ...job,
    outputFormat: job.outputFormat || "application/json",
    maxExecutionTime: TIMING.run,
    nodeId,
    results,
  };
}

/** What a worker has said in answer to one of the pool's own requests. */
export function providerState({ provider, node, logs, charges, result, ...standing }: WorkerProgress): JobState {
  return {
    ...standing,
    acceptedBy: provider,
    acceptedByNode: node,
    // Existing SDKs read a result's fields without asking whether there is one.
    result: result ?? {},
    logs: logs.map(({ id, text, status, timestamp }) => ({
      id,
      log: text,
      level: status,
      timestamp,
      source: provider,
      nodeId: node,
    })),
    paymentRequests: charges.map(({ bolt11, ...charge }) => ({ ...charge, data: bolt11, status: "PAYMENT_REQUESTED" })),
  };
}

/** How far this pool has got with a job that it serves. */
export function servedJobStates(
  job: Job,
  { state, takenBy, receivedAt }: JobRecord,
  result: JobState["result"] = {},
): JobState[] {
  if (!takenBy) return [];
  const ended = state.name === "finished" && (state.outcome === "result" ? "SUCCESS" : "ERROR");
  const status = ended || (state.name === "claimed" ? "PROCESSING" : "PENDING");
  return [
    {
      status,
      result,
      acceptedBy: job.provider,
      acceptedByNode: takenBy,
      acceptedAt: receivedAt,
      timestamp: receivedAt,
    },
  ];
}
