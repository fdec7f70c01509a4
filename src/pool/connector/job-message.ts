import { TIMING } from "../../base/limits.js";
import type { Job } from "../../nip90/job.js";
import type { WorkerProgress } from "../../nip90/worker-progress.js";
import type { Job as JobMessage } from "../../rpc/generated/Job.js";
import type { JobState } from "../../rpc/generated/JobState.js";
import type { JobRecord } from "../../store/tables/job-record.js";

/** Converts a job to the `Job` message of `PoolConnector`, with the defaults that the OpenAgents SDKs expect. */
export function jobMessage(job: Job, results: JobState[] = [], nodeId = ""): JobMessage {
  return {
    ...job,
    outputFormat: job.outputFormat || "application/json",
    maxExecutionTime: TIMING.run,
    nodeId,
    results,
  };
}

/** Converts one worker's progress on a request that the pool sent to a `JobState` message. */
export function providerState({ provider, node, logs, charges, result, ...progress }: WorkerProgress): JobState {
  return {
    ...progress,
    acceptedBy: provider,
    acceptedByNode: node,
    // The OpenAgents SDKs read a result's fields without checking that there is one.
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

/** The `JobState` messages of a job that this pool serves: one, or none if no node has claimed it yet. */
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
