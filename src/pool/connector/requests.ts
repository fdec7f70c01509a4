import { type Clock, MINUTE } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import { LongPolls } from "../../base/long-polls.js";
import { draftFromFields, draftSettingsOf, toDraft } from "../../nip90/draft.js";
import { GENERIC_REQUEST } from "../../nip90/kinds.js";
import { isEncrypted } from "../../nip90/request.js";
import { isHex32 } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { Caller, ConnectorHandlers } from "../../rpc/connector.js";
import type { Job as JobMessage } from "../../rpc/generated/Job.js";
import { countUpdates, METADATA } from "../../rpc/metadata.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { currentClaim } from "../../store/tables/job-record.js";
import { type OutgoingRequest, OutgoingRequestTable } from "../../store/tables/outgoing-request-table.js";
import type { JobWriter } from "../jobs/job-writer.js";
import { parseOwnRequest, type RequestProgress, readProgress } from "../sub-jobs/progress.js";
import type { ReplySubscriber } from "../sub-jobs/reply-subscriber.js";
import type { RequestPublisher } from "../sub-jobs/request-publisher.js";
import type { SubJobRequest, SubJobSender } from "../sub-jobs/sub-job-sender.js";
import { jobMessage, providerState } from "./job-message.js";
import { claimOf } from "./job-polling.js";
import { applyReport, findServedJob, type ServedJob, type WorkHandlerDeps } from "./work.js";

const MIN_REQUEST_TTL = 15 * MINUTE;

export interface RequestHandlerDeps extends WorkHandlerDeps {
  writer: JobWriter;
  subJobs: SubJobSender;
  replies: ReplySubscriber;
  sender: RequestPublisher;
  identity: Identity;
  clock: Clock;
}

type RequestCall = "requestJob" | "sendJobRequest" | "getJob" | "isJobDone" | "cancelJob";

/** The calls by which a node is a customer, under its pool's key. */
export function requestHandlers(deps: RequestHandlerDeps): Pick<ConnectorHandlers, RequestCall> {
  const { store, writer, subJobs, replies, sender, identity, clock } = deps;
  const waiters = new LongPolls(clock);
  store.on("replied", ({ order }) => waiters.wake(order));
  writer.on("changed", (id, { state }) => state.name === "finished" && waiters.wake(id));

  /** One of the pool's own requests, if the node may read it as its customer. */
  function findOwnRequest(id: string, node: string): Promise<RequestProgress | undefined> {
    return store.read(async (tables) => {
      const [order] = isHex32(id) ? await tables.of(OutgoingRequestTable).find([id]) : [];
      return order && mayRead(order, node) ? readProgress(tables, identity, order, clock.now()) : undefined;
    });
  }

  async function answer(id: string, node: string, progress?: RequestProgress): Promise<JobMessage> {
    if (!progress) return (await findServedJob(deps, node, id)).message;
    const { order, standings } = progress;
    return jobMessage(parseOwnRequest(identity, order).job, standings.map(providerState), order.node);
  }

  async function sendRequest(
    subJob: Omit<SubJobRequest, "node" | "parent">,
    { node, metadata }: Caller,
  ): Promise<JobMessage> {
    const provider = subJob.provider?.toLowerCase();
    if (provider && !isHex32(provider))
      throw new RpcError("INVALID_ARGUMENT", "A provider is a public key of 64 hexadecimal characters.");
    const id = metadata(METADATA.parent);
    const parent = id ? { id, subJob: metadata(METADATA.subJob) } : undefined;
    const placed = await subJobs.send({
      ...subJob,
      provider,
      node,
      parent,
      user: subJob.user || metadata("userid"),
    });
    return answer(placed, node, await findOwnRequest(placed, node));
  }

  return {
    requestJob({ kind, outputFormat, expireAfter, minWorkers, requestProvider, encrypted, userId, ...wish }, caller) {
      const draft = draftFromFields({
        ...wish,
        kind: kind || GENERIC_REQUEST,
        outputFormat: outputFormat || "application/json",
        expiration: clock.now() + Math.min(Math.max(expireAfter, MIN_REQUEST_TTL), TIMING.requestTtl),
        minWorkers: minWorkers || 1,
      });
      return sendRequest({ draft, provider: requestProvider, encrypted, user: userId }, caller);
    },
    sendJobRequest: async ({ event, provider, encrypted }, caller) =>
      sendRequest({ draft: toDraft(event), provider, encrypted }, caller),

    async getJob({ jobId, wait = 0, nResultsToWait }, { node, signal, metadata }) {
      const seen = metadata(METADATA.seen);
      const enough = (progress?: RequestProgress): boolean => {
        if (!progress || progress.over || progress.done >= (nResultsToWait || 1)) return true;
        replies.watch(progress.order.event.kind);
        return seen !== undefined && Number(seen) !== countUpdates(progress.standings.map(providerState));
      };
      const progress = await waiters.until([jobId], () => findOwnRequest(jobId, node), enough, wait, signal);
      if (progress) return answer(jobId, node, progress);
      const served = (): Promise<ServedJob> => findServedJob(deps, node, jobId);
      const ended = ({ record }: ServedJob): boolean => record.state.name === "finished";
      return (await waiters.until([jobId], served, ended, wait, signal)).message;
    },

    async isJobDone({ jobId, nResultsToWait }, { node }) {
      const progress = await findOwnRequest(jobId, node);
      if (progress)
        return { isDone: progress.done >= (nResultsToWait || draftSettingsOf(progress.order.event).minWorkers) };
      const { results = [] } = await answer(jobId, node);
      return { isDone: results.some(({ status }) => status === "SUCCESS") };
    },

    /** From a job's worker this means that it failed, and from the node that asked for it, that it is not wanted. */
    async cancelJob({ jobId, reason }, { node }) {
      const withdrawn =
        isHex32(jobId) &&
        (await store.write(async (tx) => {
          const [order] = await tx.of(OutgoingRequestTable).find([jobId]);
          const served = await tx.jobs.find(jobId);
          if (order?.node !== node || (served && currentClaim(served.record)?.worker === claimOf(node).worker))
            return false;
          await sender.cancel(tx, order);
          return true;
        }));
      return withdrawn
        ? answer(jobId, node, await findOwnRequest(jobId, node))
        : applyReport(deps, node, jobId, { type: "fail", text: reason });
    },
  };
}

function mayRead({ event, node: asker }: OutgoingRequest, node: string): boolean {
  return node === asker || !isEncrypted(event);
}
