import { hash } from "node:crypto";
import { type Clock, MINUTE, SECOND, sleep, toSeconds } from "../../base/clock.js";
import { JobError, messageOf } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { withTimeout } from "../../base/timeout.js";
import { withReplacements } from "../../client/upload-inputs.js";
import { draftSettingsOf, toDraft, withoutExpiration } from "../../nip90/draft.js";
import { hashedLink } from "../../nip90/files.js";
import type { Amount, Job } from "../../nip90/job.js";
import { withoutOwedText } from "../../nip90/refund.js";
import { checkDraft, type RequestDraft } from "../../nip90/request-event.js";
import { countUpdates, METADATA } from "../../rpc/metadata.js";
import { hasRpcCode } from "../../rpc/rpc-error.js";
import { Budget } from "../../wallet/budget.js";
import { PriceCap } from "../../wallet/price-cap.js";
import { retryPoolCall } from "../pool/retry-pool-call.js";
import { SubJobTexts, textLinkOf } from "./files/sub-job-texts.js";
import type { NodeServices } from "./node-services.js";
import type { SubJob, SubJobRef, SubJobState } from "./sub-job.js";

export const DEFAULT_SUB_JOB_TIMEOUT = 2 * MINUTE;
/**
 * How long one poll waits. A foreign pool does not end a poll when the sub-job fails, so a failure can be noticed this
 * late.
 */
const LONG_POLL = 5 * SECOND;
/** The least time between two polls after the first, in case the pool answers at once. */
const SHORTEST_POLL = 100;
/** Extra time for the last poll after a time limit. Its answer gives a more exact error than a time-out would. */
const LAST_POLL = SECOND;

/** The limits on what one sub-job may cost. */
interface SubJobSpending {
  budget: Budget;
  cap: PriceCap;
}

export interface SubJobClientDeps {
  job: Job;
  signal: AbortSignal;
  services: NodeServices;
  clock: Clock;
  log: Logger;
  /** Lends the job's slot to its descendants until `wait` settles. */
  lend<Result>(wait: Promise<Result>): Promise<Result>;
}

/**
 * Sends the sub-jobs of one run, waits for their results and pays their invoices. The pool signs them with its own key.
 */
export class SubJobClient {
  readonly #deps: SubJobClientDeps;
  /**
   * How often this run has sent each request, by fingerprint. With the fingerprint and the count, the pool recognises
   * the sub-jobs of an earlier run and does not send them again.
   */
  readonly #counts = new Map<string, number>();
  /** By the hash of each file that a sub-job may have been paid for, a function that claims that payment back. */
  readonly #boughtFiles = new Map<string, () => unknown>();

  constructor(deps: SubJobClientDeps) {
    this.#deps = deps;
  }

  /** Runs calls to the pool with a signal that aborts after `timeout`, even if the pool is away. Then throws a JobError. */
  within<Result>(timeout: number, work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const { clock, signal } = this.#deps;
    return withTimeout(clock, timeout + LAST_POLL, (timedOut) =>
      work(AbortSignal.any([signal, timedOut])).catch((error: unknown) => {
        throw timedOut.aborted && !signal.aborted && !(error instanceof JobError)
          ? new JobError("A sub-job had no result when its time was up.")
          : error;
      }),
    );
  }

  async send(
    event: RequestDraft | string,
    givenProvider?: string,
    encrypt = false,
    signal = this.#deps.signal,
    fileFingerprints: ReadonlyMap<string, string> = new Map(),
  ): Promise<SubJob> {
    const { job, services, clock } = this.#deps;
    const draft = toDraft(event);
    const encrypted = encrypt || job.encrypted;
    const provider = givenProvider || draftSettingsOf(draft).provider || (job.encrypted ? job.provider : undefined);
    // Our own pool makes these two checks as well. A foreign pool would sign whatever a stranger's template has
    // rendered.
    const fault = checkDraft(draft, provider?.toLowerCase());
    if (fault) throw new JobError(`A sub-job was refused: ${fault}`);
    if (services.lineage.ancestorsOf(job.id).length >= LIMITS.subJobDepth) {
      throw new JobError(`A sub-job was refused: Sub-jobs may nest ${LIMITS.subJobDepth} deep.`);
    }
    const stable = withReplacements(withoutExpiration(draft), fileFingerprints);
    const fingerprint = hash("sha256", JSON.stringify([stable, provider, encrypted]));
    const count = (this.#counts.get(fingerprint) ?? 0) + 1;
    this.#counts.set(fingerprint, count);
    const request = { event: JSON.stringify({ created_at: toSeconds(clock.now()), ...draft }), provider, encrypted };
    const metadata = { [METADATA.parent]: job.id, [METADATA.subJob]: `${fingerprint} ${count}` };
    const send = (): Promise<SubJob> => services.connector.sendJobRequest(request, { signal, metadata });
    const subJob = await retryPoolCall(send, clock, signal).catch(toJobError);
    services.lineage.add(job.id, subJob.id);
    // An earlier run's sub-job may have a long text already. Only `waitFor` fetches that.
    return { ...subJob, results: subJob.results.filter((state) => !textLinkOf(state)) };
  }

  /**
   * Returns the sub-job once `count` providers have sent a result. Throws a JobError if it fails or times out, and then
   * claims back in the background what was paid for it.
   */
  async waitFor(
    subJob: SubJobRef,
    count: number,
    timeout: number,
    spending: SubJobSpending = { budget: new Budget(), cap: new PriceCap() },
  ): Promise<SubJob> {
    const ref = await subJob;
    const id = typeof ref === "string" ? ref : ref.id;
    const invoices = new Set<string>();
    const wait = this.within(timeout, (signal) => this.#wait(id, count, timeout, spending, invoices, signal));
    const claim = (): unknown => this.#deps.services.nodeWallet?.claimRefund(id, invoices);
    const noteFile = (done: SubJob): void => {
      const hash = hashedLink(subJobResults(done)[0] ?? "")?.sha256;
      if (hash) this.#boughtFiles.set(hash, claim);
    };
    if (spending.budget.limit > 0) wait.then(noteFile, claim);
    return this.#deps.lend(wait);
  }

  /** Call it for a sub-job that has failed. A file that was bought for it may be lost, and a claim has its seller check. */
  claimFilesOf({ tags }: RequestDraft): void {
    for (const [hash, claim] of this.#boughtFiles) {
      if (!tags.some((tag) => tag.some((value) => value.includes(hash)))) continue;
      this.#boughtFiles.delete(hash);
      claim();
    }
  }

  /**
   * Pays one invoice. If the result has already arrived (`done`), a failure to pay is logged and the result is kept.
   */
  async #pay(
    jobId: string,
    charge: Amount & { bolt11: string },
    { budget, cap }: SubJobSpending,
    done: boolean,
    signal: AbortSignal,
  ): Promise<void> {
    const { services, log } = this.#deps;
    try {
      if (!services.nodeWallet || budget.limit === 0) {
        throw new JobError(
          `A sub-job costs ${charge.amount} msats, and this job has no ${budget.limit ? "wallet" : "budget"} for it.`,
        );
      }
      const excess = cap.admit(charge.amount);
      if (excess) throw new JobError(`A sub-job asks ${charge.amount} msats. ${excess}`);
      await services.nodeWallet.pay(jobId, charge, budget, signal);
    } catch (error) {
      if (!done) throw error;
      log.warn(`A sub-job's result stays unpaid for. ${messageOf(error)}`);
    }
  }

  /** Adds each invoice of the sub-job to `invoices`, including those that an earlier run has paid. */
  async #wait(
    jobId: string,
    count: number,
    timeout: number,
    spending: SubJobSpending,
    invoices: Set<string>,
    signal: AbortSignal,
  ): Promise<SubJob> {
    const { services, clock } = this.#deps;
    const startedAt = clock.monotonic();
    const deadline = startedAt + timeout;
    const paid = new Set<string>();
    const texts = new SubJobTexts(services.connector, clock, signal);
    for (let seen = 0, polls = 1; ; polls++) {
      const polledAt = clock.monotonic();
      const request = {
        jobId,
        nResultsToWait: count,
        wait: Math.max(0, Math.min(Math.ceil(deadline - polledAt), LONG_POLL)),
      };
      const metadata = { [METADATA.seen]: String(seen) };
      const subJob = await retryPoolCall(() => services.connector.getJob(request, { signal, metadata }), clock, signal);
      for (const { bolt11 } of chargesOf(subJob)) invoices.add(bolt11);
      const done = subJobResults(subJob).length >= count;
      const failure = subJob.results.find((state) => state.status === "ERROR" && isFromAddressee(subJob, state));
      if (failure && !done) throw new JobError(`A sub-job failed: ${errorOf(failure)}`);
      // This comes first, so that a result that is paid afterwards is paid only if it can be read.
      await texts.fill(subJob);
      for (const charge of chargesOf(subJob)) {
        if (!paid.has(charge.bolt11)) await this.#pay(jobId, charge, spending, done, signal);
        paid.add(charge.bolt11);
      }
      if (done) return subJob;
      // The expiration is a date, so it counts only once the sub-job's lifetime has passed too. Our clock may be fast.
      const { timestamp, expiration } = subJob;
      const expired = clock.now() >= expiration && clock.monotonic() - startedAt >= expiration - timestamp - SECOND;
      if (expired || clock.monotonic() >= deadline) throw new JobError(timeoutMessage(subJob, count));
      seen = countUpdates(subJob.results);
      if (polls > 1) await sleep(clock, polledAt + SHORTEST_POLL - clock.monotonic(), signal);
    }
  }
}

/** Returns the texts of the results that have arrived. */
export function subJobResults({ results }: SubJob): string[] {
  return results.flatMap(({ status, result }) => (status === "SUCCESS" && result?.id ? [result.content] : []));
}

/**
 * Returns whether an answer comes from the provider that the request named or, if it named none, from our own pool.
 * Anyone can answer a request, so only these may fail it or charge for it.
 */
function isFromAddressee({ provider, customerPublicKey }: SubJob, { acceptedBy }: SubJobState): boolean {
  return acceptedBy === (provider || customerPublicKey);
}

function chargesOf(subJob: SubJob): (Amount & { bolt11: string })[] {
  const states = subJob.results.filter((state) => isFromAddressee(subJob, state));
  return states.flatMap(({ paymentRequests }) =>
    paymentRequests.flatMap(({ data, ...charge }) => (data ? [{ ...charge, bolt11: data }] : [])),
  );
}

function errorOf({ logs }: SubJobState): string {
  const last = logs.findLast(({ level }) => level === "error") ?? logs.at(-1);
  return last ? withoutOwedText(last.log) : "its provider gave no reason.";
}

function timeoutMessage(subJob: SubJob, count: number): string {
  const failure = subJob.results.find(({ status }) => status === "ERROR");
  const got = `A sub-job had ${subJobResults(subJob).length} of ${count} results when its time was up.`;
  return failure ? `${got} One provider said: ${errorOf(failure)}` : got;
}

/** Turns the pool's refusal into a JobError, so that the customer sees the reason. */
function toJobError(error: unknown): never {
  const refused = hasRpcCode(error, "RESOURCE_EXHAUSTED", "INVALID_ARGUMENT", "PERMISSION_DENIED");
  throw refused ? new JobError(`A sub-job was refused: ${messageOf(error)}`) : error;
}
