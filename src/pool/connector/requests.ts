import { type Clock, MINUTE } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import { type Limits, TIMING } from "../../base/limits.js";
import { LongPolls } from "../../base/long-polls.js";
import { formatLink } from "../../files/link.js";
import { draftFromFields, draftSettingsOf, toDraft } from "../../nip90/draft.js";
import { GENERIC_REQUEST } from "../../nip90/kinds.js";
import { isEncrypted } from "../../nip90/request.js";
import type { WorkerProgress } from "../../nip90/worker-progress.js";
import { isHex32 } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { Caller, ConnectorHandlers } from "../../rpc/connector.js";
import type { Job as JobMessage } from "../../rpc/generated/Job.js";
import { countUpdates, LINK_LEVEL, METADATA } from "../../rpc/metadata.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { currentClaim, statusOf } from "../../store/tables/job-record.js";
import type { OutgoingRequest } from "../../store/tables/outgoing-request-table.js";
import type { JobWriter } from "../jobs/job-writer.js";
import { parseOwnRequest, type RequestProgress, readProgress } from "../sub-jobs/progress.js";
import type { ReplySubscriber } from "../sub-jobs/reply-subscriber.js";
import type { RequestPublisher } from "../sub-jobs/request-publisher.js";
import type { SubJobRequest, SubJobSender } from "../sub-jobs/sub-job-sender.js";
import { jobMessage, providerState } from "./job-message.js";
import { pollingClaimant } from "./job-polling.js";
import { applyReport, findServedJob, type ServedJob, servedJobMessage, type WorkHandlerDeps } from "./work.js";

const MIN_REQUEST_TTL = 15 * MINUTE;
/** Anyone may answer a request that names no provider, so only this many of its long results are fetched. */
const MAX_FETCHED_RESULTS = 16;

export interface RequestHandlerDeps extends WorkHandlerDeps {
  writer: JobWriter;
  subJobs: SubJobSender;
  replies: ReplySubscriber;
  publisher: RequestPublisher;
  identity: Identity;
  limits: Limits;
  clock: Clock;
}

type RequestCall = "requestJob" | "sendJobRequest" | "getJob" | "isJobDone" | "cancelJob";

/** The calls with which a node acts as a customer. Its requests are signed with the pool's key. */
export function requestHandlers(deps: RequestHandlerDeps): Pick<ConnectorHandlers, RequestCall> {
  const { store, writer, subJobs, replies, publisher, files, identity, limits, clock } = deps;
  const longPolls = new LongPolls(clock);
  store.on("replied", ({ request }) => longPolls.wake(request));
  writer.on("changed", (id, { state }) => state.name === "finished" && longPolls.wake(id));

  /** Returns the progress of a request that the pool sent, if this node may read it. */
  function findOwnRequest(id: string, node: string): Promise<RequestProgress | undefined> {
    return store.read(async (tables) => {
      const [request] = isHex32(id) ? await tables.outgoingRequests.find([id]) : [];
      return request && mayRead(request, node) ? readProgress(tables, identity, request, clock.now()) : undefined;
    });
  }

  async function toMessage(id: string, { node, metadata }: Caller, progress?: RequestProgress): Promise<JobMessage> {
    if (!progress) return servedJobMessage(deps, await findServedJob(deps, node, id));
    const { request, workers } = progress;
    const texts = workers.filter(({ result }) => result?.link?.as).slice(0, MAX_FETCHED_RESULTS);
    const maxBytes = limits.replyBytesPerOrder / texts.length;
    // Only the addressee is paid, so only its text is worth a download of any size.
    const addressee = texts.find(({ provider }) => provider === (request.provider ?? identity.pubkey));
    const size = addressee?.result?.link?.size ?? Number.POSITIVE_INFINITY;
    // Our own node fetches a text itself, since only it knows for how long to try.
    const nodeFetches = node === request.node && (metadata(METADATA.seen) ?? metadata(METADATA.parent)) !== undefined;
    const asLink = size <= limits.fileBytes && (nodeFetches || size > maxBytes);
    const fetched = workers.map((worker) =>
      worker === addressee && asLink ? withLink(worker) : withContent(worker, texts.includes(worker) ? maxBytes : 0),
    );
    const states = (await Promise.all(fetched)).map(providerState);
    return jobMessage(parseOwnRequest(identity, request).job, states, request.node);
  }

  /** Fills in a result that was sent as a file. If its text cannot be had, the worker counts as having failed. */
  async function withContent(worker: WorkerProgress, maxBytes: number): Promise<WorkerProgress> {
    const { result } = worker;
    if (!result?.link) return worker;
    try {
      return { ...worker, result: { ...result, content: await files.contentOf(result.link, maxBytes, "Its result") } };
    } catch (error) {
      if (!(error instanceof JobError)) throw error;
      const log = { ...result, type: "feedback", status: "error", text: error.message } as const;
      return { ...worker, status: "ERROR", result: undefined, logs: [...worker.logs, log] };
    }
  }

  async function sendRequest(subJob: Omit<SubJobRequest, "node" | "parent">, caller: Caller): Promise<JobMessage> {
    const { node, metadata } = caller;
    const provider = subJob.provider?.toLowerCase();
    if (provider && !isHex32(provider))
      throw new RpcError("INVALID_ARGUMENT", "A provider is a public key of 64 hexadecimal characters.");
    const id = metadata(METADATA.parent);
    const parent = id ? { id, subJob: metadata(METADATA.subJob) } : undefined;
    const sent = await subJobs.send({
      ...subJob,
      provider,
      node,
      parent,
      user: subJob.user || metadata("userid"),
    });
    return toMessage(sent, caller, await findOwnRequest(sent, node));
  }

  return {
    requestJob({ kind, outputFormat, expireAfter, minWorkers, requestProvider, encrypted, userId, ...fields }, caller) {
      const draft = draftFromFields({
        ...fields,
        kind: kind || GENERIC_REQUEST,
        outputFormat: outputFormat || "application/json",
        expiration: clock.now() + Math.min(Math.max(expireAfter, MIN_REQUEST_TTL), TIMING.requestTtl),
        minWorkers: minWorkers || 1,
      });
      return sendRequest({ draft, provider: requestProvider, encrypted, user: userId }, caller);
    },
    sendJobRequest: async ({ event, provider, encrypted }, caller) =>
      sendRequest({ draft: toDraft(event), provider, encrypted }, caller),

    async getJob({ jobId, wait = 0, nResultsToWait }, caller) {
      const { node, signal, metadata } = caller;
      const seen = metadata(METADATA.seen);
      const isReady = (progress?: RequestProgress): boolean => {
        if (!progress || progress.over || progress.done >= (nResultsToWait || 1)) return true;
        replies.watch(progress.request.event.kind);
        return seen !== undefined && Number(seen) !== countUpdates(progress.workers.map(providerState));
      };
      const progress = await longPolls.until([jobId], () => findOwnRequest(jobId, node), isReady, wait, signal);
      if (progress) return toMessage(jobId, caller, progress);
      const served = (): Promise<ServedJob> => findServedJob(deps, node, jobId);
      const ended = ({ record }: ServedJob): boolean => record.state.name === "finished";
      return servedJobMessage(deps, await longPolls.until([jobId], served, ended, wait, signal));
    },

    async isJobDone({ jobId, nResultsToWait }, { node }) {
      const progress = await findOwnRequest(jobId, node);
      if (progress)
        return { isDone: progress.done >= (nResultsToWait || draftSettingsOf(progress.request.event).minWorkers) };
      return { isDone: statusOf((await findServedJob(deps, node, jobId)).record) === "result" };
    },

    /** From the node that runs a job, this fails the job. From the node that requested it, it cancels the request. */
    async cancelJob({ jobId, reason }, caller) {
      const { node } = caller;
      const cancelled =
        isHex32(jobId) &&
        (await store.write(async (tx) => {
          const [request] = await tx.outgoingRequests.find([jobId]);
          const served = await tx.jobs.find(jobId);
          if (
            request?.node !== node ||
            (served && currentClaim(served.record)?.worker === pollingClaimant(node).worker)
          )
            return false;
          await publisher.cancel(tx, request);
          return true;
        }));
      return cancelled
        ? toMessage(jobId, caller, await findOwnRequest(jobId, node))
        : applyReport(deps, node, jobId, { type: "fail", text: reason });
    },
  };
}

/** Gives a long text as its link, for the node to fetch. */
function withLink(worker: WorkerProgress): WorkerProgress {
  const { result, logs } = worker;
  if (!result?.link) return worker;
  const text = "The result is a long text, and its content is a link to that.";
  const log = { ...result, type: "feedback", status: LINK_LEVEL, text } as const;
  return { ...worker, result: { ...result, content: formatLink(result.link) }, logs: [...logs, log] };
}

function mayRead({ event, node: owner }: OutgoingRequest, node: string): boolean {
  return node === owner || !isEncrypted(event);
}
