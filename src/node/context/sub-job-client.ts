import { hash } from "node:crypto";
import { type Clock, MINUTE, SECOND, sleep, toSeconds } from "../../base/clock.js";
import { JobError, messageOf } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { draftSettingsOf, toDraft, withoutExpiration } from "../../nip90/draft.js";
import type { Amount, Job } from "../../nip90/job.js";
import { checkDraft, type RequestDraft } from "../../nip90/request-event.js";
import type { Job__Output } from "../../rpc/generated/Job.js";
import type { JobState__Output } from "../../rpc/generated/JobState.js";
import { countUpdates, METADATA } from "../../rpc/metadata.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { Budget } from "../../wallet/budget.js";
import { retryPoolCall } from "../pool/retry-pool-call.js";
import type { NodeServices } from "./node-services.js";

/** A request that a job has sent, with what each worker has said of it so far. */
export type SubJob = Job__Output;

/** A sub-job, its id, or the promise of either. */
export type SubJobRef = Pick<SubJob, "id"> | string | Promise<Pick<SubJob, "id"> | string>;

export const DEFAULT_SUB_JOB_TIMEOUT = 2 * MINUTE;
/** Another pool ends no wait for an error, so this is how late one may be noticed there. */
const LONG_POLL = 5 * SECOND;
/** A pool that answers a long poll at once is not asked again sooner than this. */
const SHORTEST_POLL = 100;

export interface SubJobClientDeps {
  job: Job;
  signal: AbortSignal;
  services: NodeServices;
  clock: Clock;
  log: Logger;
  /** Lends the job's slot to its descendants while it waits. */
  lend<Result>(wait: Promise<Result>): Promise<Result>;
}

/** The requests that one run of a job sends, under its pool's key. */
export class SubJobClient {
  readonly #deps: SubJobClientDeps;
  /** How often this run has sent each request. */
  readonly #counts = new Map<string, number>();

  constructor(deps: SubJobClientDeps) {
    this.#deps = deps;
  }

  async send(event: RequestDraft | string, named?: string, secret = false): Promise<SubJob> {
    const { job, signal, services, clock } = this.#deps;
    const draft = toDraft(event);
    const encrypted = secret || job.encrypted;
    const provider = named || draftSettingsOf(draft).provider || (job.encrypted ? job.provider : undefined);
    // Our own pool sees to both of these. Another would sign whatever a stranger's template has rendered.
    const fault = checkDraft(draft, provider?.toLowerCase());
    if (fault) throw new JobError(`A sub-job was refused: ${fault}`);
    if (services.lineage.ancestorsOf(job.id).length >= LIMITS.subJobDepth) {
      throw new JobError(`A sub-job was refused: Sub-jobs may nest ${LIMITS.subJobDepth} deep.`);
    }
    const name = hash("sha256", JSON.stringify([withoutExpiration(draft), provider, encrypted]));
    const count = (this.#counts.get(name) ?? 0) + 1;
    this.#counts.set(name, count);
    const request = { event: JSON.stringify({ created_at: toSeconds(clock.now()), ...draft }), provider, encrypted };
    const metadata = { [METADATA.parent]: job.id, [METADATA.subJob]: `${name} ${count}` };
    const send = (): Promise<SubJob> => services.connector.sendJobRequest(request, { signal, metadata });
    const subJob = await retryPoolCall(send, clock, signal).catch(toJobError);
    services.lineage.add(job.id, subJob.id);
    return subJob;
  }

  /** The sub-job once `count` workers have given their results. Throws a JobError if that is not to be. */
  async waitFor(subJob: SubJobRef, count: number, timeout: number, budget = new Budget()): Promise<SubJob> {
    const named = await subJob;
    return this.#deps.lend(this.#wait(typeof named === "string" ? named : named.id, count, timeout, budget));
  }

  /** A result that has come is kept, even if what its provider then asks for it cannot be paid. */
  async #pay(jobId: string, charge: Amount & { bolt11: string }, budget: Budget, done: boolean): Promise<void> {
    const { services, signal, log } = this.#deps;
    try {
      if (!services.nodeWallet || budget.limit === 0) {
        throw new JobError(
          `A sub-job costs ${charge.amount} msats, and this job has no ${budget.limit ? "wallet" : "budget"} for it.`,
        );
      }
      await services.nodeWallet.pay(jobId, charge, budget, signal);
    } catch (error) {
      if (!done) throw error;
      log.warn(`A sub-job's result stays unpaid for. ${messageOf(error)}`);
    }
  }

  async #wait(jobId: string, count: number, timeout: number, budget: Budget): Promise<SubJob> {
    const { signal, services, clock } = this.#deps;
    const deadline = clock.now() + timeout;
    const paid = new Set<string>();
    for (let seen = 0; ; ) {
      const asked = clock.now();
      const request = { jobId, nResultsToWait: count, wait: Math.max(0, Math.min(deadline - asked, LONG_POLL)) };
      const metadata = { [METADATA.seen]: String(seen) };
      const subJob = await retryPoolCall(() => services.connector.getJob(request, { signal, metadata }), clock, signal);
      const done = subJobResults(subJob).length >= count;
      const failure = subJob.results.find((state) => state.status === "ERROR" && isFromAddressee(subJob, state));
      if (failure && !done) throw new JobError(`A sub-job failed: ${errorOf(failure)}`);
      for (const charge of chargesOf(subJob)) {
        if (!paid.has(charge.bolt11)) await this.#pay(jobId, charge, budget, done);
        paid.add(charge.bolt11);
      }
      if (done) return subJob;
      if (clock.now() >= Math.min(deadline, subJob.expiration)) throw new JobError(timeoutMessage(subJob, count));
      seen = countUpdates(subJob.results);
      await sleep(clock, asked + SHORTEST_POLL - clock.now(), signal);
    }
  }
}

export function subJobResults({ results }: SubJob): string[] {
  return results.flatMap(({ status, result }) => (status === "SUCCESS" && result?.id ? [result.content] : []));
}

/** Anyone can answer a request that names no provider, so there only the word of the job's own pool is final. */
function isFromAddressee({ provider, customerPublicKey }: SubJob, { acceptedBy }: JobState__Output): boolean {
  return acceptedBy === (provider || customerPublicKey);
}

function chargesOf(subJob: SubJob): (Amount & { bolt11: string })[] {
  const asked = subJob.results.filter((state) => isFromAddressee(subJob, state));
  return asked.flatMap(({ paymentRequests }) =>
    paymentRequests.flatMap(({ data, ...charge }) => (data ? [{ ...charge, bolt11: data }] : [])),
  );
}

function errorOf({ logs }: JobState__Output): string {
  return (logs.findLast(({ level }) => level === "error") ?? logs.at(-1))?.log ?? "its provider gave no reason.";
}

function timeoutMessage(subJob: SubJob, count: number): string {
  const failure = subJob.results.find(({ status }) => status === "ERROR");
  const got = `A sub-job had ${subJobResults(subJob).length} of ${count} results when its time was up.`;
  return failure ? `${got} One provider said: ${errorOf(failure)}` : got;
}

/** A refusal for a limit is the customer's to hear of. */
function toJobError(error: unknown): never {
  const refused =
    error instanceof RpcError && /^(RESOURCE_EXHAUSTED|INVALID_ARGUMENT|PERMISSION_DENIED)$/.test(error.code);
  throw refused ? new JobError(`A sub-job was refused: ${error.message}`) : error;
}
