import type { Job } from "../../nip90/job.js";
import { isHex32 } from "../../nostr/event.js";
import { CallError, type Handlers } from "../../rpc/connector.js";
import type { Job as JobMessage } from "../../rpc/generated/Job.js";
import type { JobRecord } from "../../store/job-record.js";
import type { Store } from "../../store/store.js";
import type { ClaimReport } from "../jobs/commands.js";
import type { JobCodec } from "../jobs/job-codec.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";
import { jobMessage, statesOfRecord } from "./job-message.js";
import type { JobPolling } from "./job-polling.js";

export interface WorkParts {
  store: Store;
  polling: JobPolling;
  registry: RunnerRegistry;
  codec: JobCodec;
}

export interface ServedJob {
  job: Job;
  record: JobRecord;
  message: JobMessage;
}

type WorkCall = "getPendingJobs" | "acceptJob" | "logForJob" | "outputForJob" | "completeJob";

/** The calls by which a polling node gets its jobs and reports on them. */
export function workHandlers(parts: WorkParts): Pick<Handlers, WorkCall> {
  const { polling } = parts;

  return {
    async getPendingJobs({ excludeId, wait = 0, ...filter }, { node, signal }) {
      const jobs = await polling.pending(node, { filter, exclude: excludeId, wait }, signal);
      return { jobs: jobs.map((job) => jobMessage(job)) };
    },
    async acceptJob({ jobId }, { node }) {
      const { job } = await servedJob(parts, node, jobId);
      const record = await polling.take(node, job);
      if (record) return jobMessage(job, statesOfRecord(job, record));
      throw new CallError(
        "FAILED_PRECONDITION",
        `The job ${jobId} is not waiting: it has ended, or a node has taken it.`,
      );
    },
    async logForJob({ jobId, log }, { node }) {
      const { record, message } = await servedJob(parts, node, jobId);
      // A node's last lines may come after its outcome. They are dropped, but that is no failure of the node's.
      const { state, takenBy } = record;
      if (takenBy === node && state.name === "finished" && /^(result|error)$/.test(state.outcome)) return message;
      return report(parts, node, jobId, { type: "feedback", status: "log", text: log });
    },
    outputForJob: ({ jobId, output }, { node }) => report(parts, node, jobId, { type: "output", result: output }),
    completeJob: ({ jobId, output }, { node }) => report(parts, node, jobId, { type: "complete", result: output }),
  };
}

export async function report(parts: WorkParts, node: string, id: string, word: ClaimReport): Promise<JobMessage> {
  const { job } = await servedJob(parts, node, id);
  const record = await parts.polling.report(node, id, word);
  if (record) return jobMessage(job, statesOfRecord(job, record));
  throw notHeld(id);
}

export function notHeld(id: string): CallError {
  return new CallError(
    "FAILED_PRECONDITION",
    `This node does not hold the job ${id}: it has ended, or is another node's.`,
  );
}

/** A job that this pool serves, as it stands, if the node has taken it or has a filter that it passes. */
export async function servedJob({ store, registry, codec }: WorkParts, node: string, id: string): Promise<ServedJob> {
  const stored = isHex32(id) && (await store.read((tables) => tables.jobs.find(id)));
  if (!stored) throw new CallError("NOT_FOUND", `This pool knows no job ${JSON.stringify(id.slice(0, 64))}.`);
  const { record, answer } = stored;
  const request = codec.decodeRequest(stored);
  const { job } = request;
  if (record.takenBy !== node && !registry.serves(node, job)) {
    throw new CallError(
      "PERMISSION_DENIED",
      `The job ${id} passes none of the filters that this node has polled with.`,
    );
  }
  const succeeded = record.state.name === "finished" && record.state.outcome === "result";
  const result = succeeded && answer ? { id: answer.id, content: codec.decrypt(request, answer.content) } : {};
  return { job, record, message: jobMessage(job, statesOfRecord(job, record, result)) };
}
