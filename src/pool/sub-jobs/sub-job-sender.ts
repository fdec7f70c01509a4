import { randomUUID } from "node:crypto";
import { type Clock, minuteOf, toSeconds } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import { type Limits, TIMING } from "../../base/limits.js";
import { checkRequest } from "../../nip90/check-request.js";
import { draftSettingsOf } from "../../nip90/draft.js";
import { isEncrypted, type ParsedRequest } from "../../nip90/request.js";
import { buildRequestEvent, type RequestDraft } from "../../nip90/request-event.js";
import type { Identity } from "../../nostr/identity.js";
import { RpcError } from "../../rpc/rpc-error.js";
import type { Store } from "../../store/store.js";
import { currentClaim, type JobOrigin } from "../../store/tables/job-record.js";
import type { StoredJob } from "../../store/tables/job-table.js";
import { type OutgoingRequest, OutgoingRequestTable } from "../../store/tables/outgoing-request-table.js";
import type { Transaction } from "../../store/transaction.js";
import type { Keyring } from "../routing/keyring.js";
import { parseOwnRequest, readProgress } from "./progress.js";
import type { ReplySubscriber } from "./reply-subscriber.js";
import type { RequestPublisher } from "./request-publisher.js";

export interface SubJobSenderDeps {
  store: Store;
  identity: Identity;
  keyring: Keyring;
  sender: RequestPublisher;
  replies: ReplySubscriber;
  urls: readonly string[];
  limits: Limits;
  clock: Clock;
}

/** What a node asks its pool to send. */
export interface SubJobRequest {
  node: string;
  draft: RequestDraft;
  provider?: string;
  encrypted?: boolean;
  /** An opaque name of the end user. */
  user?: string;
  /** The job whose sub-job this is, and a name for the sub-job that a re-run of that job would give it too. */
  parent?: { id: string; subJob?: string };
}

/** The pool as a customer: it signs its nodes' requests with its own key, and sends each once. */
export class SubJobSender {
  readonly #deps: SubJobSenderDeps;

  constructor(deps: SubJobSenderDeps) {
    this.#deps = deps;
  }

  /** Gives the request's id once it is stored. Throws a CallError or a JobError if it is not to be sent. */
  async send(subJob: SubJobRequest): Promise<string> {
    const { store, replies } = this.#deps;
    // A throw would undo the whole commit, and the jobs that share it would each need one of their own.
    const placed = await store.write((tx) => this.#reuseOrSend(tx, subJob).catch(returnRefusal));
    if (placed instanceof Error) throw placed;
    replies.watch(placed.event.kind);
    return placed.event.id;
  }

  async #reuseOrSend(tx: Transaction, subJob: SubJobRequest): Promise<OutgoingRequest> {
    const { node, parent } = subJob;
    // The lock keeps the parent from ending, and its sub-jobs with it, before this one is among them.
    const [job] = parent ? await tx.jobs.lock([parent.id]) : [];
    if (parent && (!job || currentClaim(job.record)?.node !== node)) {
      throw new RpcError(
        "FAILED_PRECONDITION",
        `This node does not hold the job ${parent.id}, so it can send no sub-job of it.`,
      );
    }
    const key = parent?.subJob && this.#deps.identity.derive(`sub-job ${parent.id} ${parent.subJob}`).toString("hex");
    const earlier = key && (await tx.of(OutgoingRequestTable).withKey(key));
    if (!earlier || (await this.#needsResend(tx, earlier, job))) return this.#sendNew(tx, subJob, job, key);
    await tx.of(OutgoingRequestTable).update({ ...earlier, node });
    return earlier;
  }

  /** No run picks up a sub-job that can have no result now. A retry is for a failure that may pass, so it asks anew. */
  async #needsResend(tx: Transaction, earlier: OutgoingRequest, parent?: StoredJob): Promise<boolean> {
    const lapsed = earlier.cancelled || earlier.expiresAt <= tx.now;
    if (!lapsed && earlier.retries === parent?.record.retries) return false;
    const { done, standings } = await readProgress(tx, this.#deps.identity, earlier, tx.now);
    return done === 0 && (lapsed || standings.some(({ status }) => status === "ERROR"));
  }

  async #sendNew(tx: Transaction, subJob: SubJobRequest, parent?: StoredJob, key?: string): Promise<OutgoingRequest> {
    const { node } = subJob;
    const origin: JobOrigin = {
      account: parent?.record.origin?.account ?? parent?.event.pubkey ?? node,
      ancestors: parent ? [...(parent.record.origin?.ancestors ?? []), parent.event.id] : [],
    };
    const encrypted = subJob.encrypted || isEncrypted(subJob.draft) || (parent && isEncrypted(parent.event));
    // "The same provider" as a service's job is the pool, or the sub-job could go to no other runner.
    const { identity, keyring } = this.#deps;
    const same = subJob.provider === keyring.of(parent?.record.service).pubkey;
    const request = await this.#sign({
      ...subJob,
      encrypted,
      provider: same ? identity.pubkey : subJob.provider,
    });
    await this.#checkLimits(tx, request, origin);
    const { event, job } = request;
    const { provider } = draftSettingsOf(event);
    const order = { event, node, provider, origin, expiresAt: job.expiration, retries: parent?.record.retries ?? 0 };
    await tx.of(OutgoingRequestTable).add(order, key);
    await this.#deps.sender.send(tx, event, job.expiration);
    return order;
  }

  async #sign({ node, draft, provider: named, encrypted, user }: SubJobRequest): Promise<ParsedRequest> {
    const { identity, urls, limits, clock } = this.#deps;
    const now = clock.now();
    const terms = draftSettingsOf(draft);
    const provider = named || terms.provider || (encrypted ? identity.pubkey : undefined);
    const expiration = Math.min(now + TIMING.requestTtl, terms.expiration ?? Number.POSITIVE_INFINITY);
    if (expiration <= now) throw new RpcError("INVALID_ARGUMENT", "The request's expiration has passed.");
    const tags = [
      ["d", node],
      ["expiration", String(toSeconds(expiration))],
      ["relays", ...urls.slice(0, limits.relaysPerRequest)],
    ];
    if (user) tags.push(["userid", identity.child(`user ${node} ${user}`).pubkey]);
    // Existing pools read NIP-04 alone.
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
    // All of the pool's requests have one author, so the rule that keeps an encrypted result to its author needs this.
    const inputs = await tx.of(OutgoingRequestTable).find(request.job.input.flatMap(({ ref }) => ref ?? []));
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
