import { randomUUID } from "node:crypto";
import { type Clock, minuteOf, toSeconds } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import { type Limits, TIMING } from "../../base/limits.js";
import { checkRequest } from "../../nip90/check-request.js";
import { draftSettingsOf } from "../../nip90/draft.js";
import { isEncrypted, type ParsedRequest } from "../../nip90/request.js";
import { buildRequestEvent, type RequestDraft } from "../../nip90/request-event.js";
import type { Identity } from "../../nostr/identity.js";
import { relaysTag } from "../../relay-client/url.js";
import { RpcError } from "../../rpc/rpc-error.js";
import type { Store } from "../../store/store.js";
import { currentClaim, type JobOrigin } from "../../store/tables/job-record.js";
import type { StoredJob } from "../../store/tables/job-table.js";
import type { OutgoingRequest } from "../../store/tables/outgoing-request-table.js";
import type { Transaction } from "../../store/transaction.js";
import type { Keyring } from "../routing/keyring.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";
import { parseOwnRequest, readProgress } from "./progress.js";
import type { ReplySubscriber } from "./reply-subscriber.js";
import type { RequestPublisher } from "./request-publisher.js";

export interface SubJobSenderDeps {
  store: Store;
  identity: Identity;
  keyring: Keyring;
  registry: RunnerRegistry;
  publisher: RequestPublisher;
  replies: ReplySubscriber;
  urls: readonly string[];
  limits: Limits;
  clock: Clock;
}

/** A request that a node asks its pool to send. */
export interface SubJobRequest {
  node: string;
  draft: RequestDraft;
  provider?: string;
  encrypted?: boolean;
  /** An opaque id of the end user. It is sent only as a pseudonym derived from it. */
  user?: string;
  /** The parent job, and a name for the sub-job that stays the same if the parent runs again. */
  parent?: { id: string; subJob?: string };
}

/**
 * Sends requests on behalf of nodes, signed with the pool's key. A parent job that runs again gets its earlier sub-job
 * back instead of sending a second one.
 */
export class SubJobSender {
  readonly #deps: SubJobSenderDeps;

  constructor(deps: SubJobSenderDeps) {
    this.#deps = deps;
  }

  /** Returns the request's id once it is stored. Throws an `RpcError` or a `JobError` if the request is refused. */
  async send(subJob: SubJobRequest): Promise<string> {
    const { store, replies } = this.#deps;
    // A refusal is returned, not thrown: a throw would roll back the group commit, and its other writes would have to
    // be redone one by one.
    const sent = await store.write((tx) => this.#reuseOrSend(tx, subJob).catch(returnRefusal));
    if (sent instanceof Error) throw sent;
    replies.watch(sent.event.kind);
    return sent.event.id;
  }

  async #reuseOrSend(tx: Transaction, subJob: SubJobRequest): Promise<OutgoingRequest> {
    const { node, parent } = subJob;
    // Lock the parent, so that it cannot end and cancel its sub-jobs before this one is recorded.
    const [job] = parent ? await tx.jobs.lock([parent.id]) : [];
    if (parent && (!job || currentClaim(job.record)?.node !== node)) {
      throw new RpcError(
        "FAILED_PRECONDITION",
        `This node does not hold the job ${parent.id}, so it can send no sub-job of it.`,
      );
    }
    const key = parent?.subJob && this.#deps.identity.derive(`sub-job ${parent.id} ${parent.subJob}`).toString("hex");
    const earlier = key ? await tx.outgoingRequests.withKey(key) : undefined;
    if (!earlier || (await this.#needsResend(tx, earlier, job))) return this.#sendNew(tx, subJob, job, key, earlier);
    await tx.outgoingRequests.update({ ...earlier, node });
    return earlier;
  }

  /**
   * Returns whether an earlier sub-job must be replaced by a new one. That is so if it has no result and was cancelled
   * or has expired, or if it failed and the parent has been retried since, because the failure may be temporary.
   */
  async #needsResend(tx: Transaction, earlier: OutgoingRequest, parent?: StoredJob): Promise<boolean> {
    const ended = earlier.cancelled || earlier.expiresAt <= tx.now;
    if (!ended && earlier.retries === parent?.record.retries) return false;
    const { done, workers } = await readProgress(tx, this.#deps.identity, earlier, tx.now);
    return done === 0 && (ended || workers.some(({ status }) => status === "ERROR"));
  }

  async #sendNew(
    tx: Transaction,
    subJob: SubJobRequest,
    parent?: StoredJob,
    key?: string,
    earlier?: OutgoingRequest,
  ): Promise<OutgoingRequest> {
    const { node } = subJob;
    const origin: JobOrigin = {
      account: parent?.record.origin?.account ?? parent?.event.pubkey ?? node,
      ancestors: parent ? [...(parent.record.origin?.ancestors ?? []), parent.event.id] : [],
    };
    const encrypted = subJob.encrypted || isEncrypted(subJob.draft) || (parent && isEncrypted(parent.event));
    // A sub-job that names its parent's service key as the provider is addressed to the pool's key instead. Otherwise
    // no runner outside that service could take it.
    const { identity, keyring } = this.#deps;
    const same = subJob.provider === keyring.of(parent?.record.service).pubkey;
    const sign = (provider?: string): Promise<ParsedRequest> => this.#sign({ ...subJob, encrypted, provider });
    let request = await sign(same ? identity.pubkey : subJob.provider);
    // Anyone may answer a request that names nobody, so one that our own runners can serve names us. The pool
    // gives one result, so a request for several stays open to other providers.
    const { provider: named, minWorkers } = draftSettingsOf(request.event);
    if (!named && minWorkers <= 1 && this.#isServedHere(request)) request = await sign(identity.pubkey);
    await this.#checkLimits(tx, request, origin);
    const { event, job } = request;
    const { provider } = draftSettingsOf(event);
    const outgoing = { event, node, provider, origin, expiresAt: job.expiration, retries: parent?.record.retries ?? 0 };
    if (key && earlier) await tx.outgoingRequests.forgetKey(key);
    await tx.outgoingRequests.add(outgoing, key);
    await this.#deps.publisher.send(tx, event, job.expiration);
    return outgoing;
  }

  #isServedHere({ job }: ParsedRequest): boolean {
    const { registry, identity } = this.#deps;
    return registry.queuesFor({ ...job, provider: identity.pubkey }).length > 0;
  }

  async #sign({ node, draft, provider: named, encrypted, user }: SubJobRequest): Promise<ParsedRequest> {
    const { identity, urls, limits, clock } = this.#deps;
    const now = clock.now();
    const settings = draftSettingsOf(draft);
    const provider = named || settings.provider || (encrypted ? identity.pubkey : undefined);
    const expiration = Math.min(now + TIMING.requestTtl, settings.expiration ?? Number.POSITIVE_INFINITY);
    if (expiration <= now) throw new RpcError("INVALID_ARGUMENT", "The request's expiration has passed.");
    const tags = [["d", node], ["expiration", String(toSeconds(expiration))], relaysTag(urls, limits.relaysPerRequest)];
    if (user) tags.push(["userid", identity.child(`user ${node} ${user}`).pubkey]);
    // Other pool implementations can only decrypt NIP-04.
    const scheme = provider === identity.pubkey ? "nip44" : "nip04";
    const encrypt = encrypted && provider ? (text: string) => identity.encrypt(provider, text, scheme) : undefined;
    const event = identity.sign(await buildRequestEvent(draft, { provider, now, nonce: randomUUID(), tags, encrypt }));
    return parseOwnRequest(identity, { event, provider, expiresAt: expiration });
  }

  async #checkLimits(tx: Transaction, request: ParsedRequest, { account, ancestors }: JobOrigin): Promise<void> {
    const { limits } = this.#deps;
    const fault = checkRequest(request, limits);
    if (fault) throw new RpcError("INVALID_ARGUMENT", fault);
    if (ancestors.length > limits.subJobDepth) {
      throw new RpcError("RESOURCE_EXHAUSTED", `Sub-jobs may nest ${limits.subJobDepth} deep.`);
    }
    // Only a job's author may use its encrypted result as an input. The pool signs all sub-jobs with one key, so that
    // rule is checked here against the original customer.
    const inputs = await tx.outgoingRequests.find(request.job.input.flatMap(({ ref }) => ref ?? []));
    if (inputs.some(({ event, origin }) => isEncrypted(event) && origin.account !== account)) {
      throw new RpcError("PERMISSION_DENIED", "An input names an encrypted job that was run for someone else.");
    }
    const limit = limits.requestsPerCustomerMinute;
    const [rate] = await tx.customers.countRequests([{ customer: account, minute: minuteOf(tx.now), count: 1 }]);
    if (rate && rate.count > limit) {
      throw new RpcError("RESOURCE_EXHAUSTED", `One customer may cause ${limit} requests a minute, sub-jobs included.`);
    }
  }
}

function returnRefusal(error: unknown): Error {
  if (error instanceof RpcError || error instanceof JobError) return error;
  throw error;
}
