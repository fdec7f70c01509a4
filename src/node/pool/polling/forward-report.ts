import { backoff } from "../../../base/backoff.js";
import { MINUTE, sleep } from "../../../base/clock.js";
import { RpcError } from "../../../rpc/rpc-error.js";
import type { Closure, ReportMessage } from "../../../rpc/stream.js";
import { isTransientCallError } from "../retry-pool-call.js";
import type { PollingDeps } from "./poller.js";
import type { PolledJob } from "./polling-state.js";

/** Another pool would publish the real reason in clear. */
const REDACTED_FAILURE = "The job failed.";
const NO_PAYMENTS = "This provider cannot take a payment through its pool.";
/** How long a job that could not be accepted or answered is left alone. The pool may go on listing it. */
const SKIP = MINUTE;
const OUTCOME_ATTEMPTS = 4;

/**
 * Makes the call of `PoolConnector` that stands for a report. Gives the reason if the claim ends with it.
 * Throws only if the pool cannot be reached, and the report is then sent again on the next connection.
 */
export async function forwardReport(
  claim: PolledJob,
  { type, text, delay }: ReportMessage,
  deps: PollingDeps,
  signal: AbortSignal,
): Promise<Closure["reason"] | undefined> {
  const { connector, claims, clock } = deps;
  const { id: jobId, encrypted, expiration } = claim.job;
  const answer = (call: () => Promise<unknown>): Promise<Closure["reason"]> => sendOutcome(claim, call, deps, signal);
  switch (type) {
    case "claim":
      if (expiration <= clock.now()) return "expired";
      claim.accepted ||= !(await refusalOf(connector.acceptJob({ jobId }, { signal })));
      if (claim.accepted) return undefined;
      claims.skip(claim, clock.now() + SKIP);
      return "lost";
    case "progress":
    case "partial":
      if (encrypted) return undefined;
      return isFinal(await refusalOf(connector.logForJob({ jobId, log: text }, { signal }))) ? "lost" : undefined;
    case "complete":
      return answer(() => connector.completeJob({ jobId, output: text }, { signal }));
    case "fail":
      return answer(() => connector.cancelJob({ jobId, reason: encrypted ? REDACTED_FAILURE : text }, { signal }));
    case "bill":
      await answer(() => connector.cancelJob({ jobId, reason: NO_PAYMENTS }, { signal }));
      return "lost";
    case "retry":
      claims.retries.set({ ...claim, retries: claim.retries + 1 }, clock.now() + delay);
      return "settled";
    case "decline":
      claims.skip(claim);
      return "settled";
    default:
      return "settled";
  }
}

/** An outcome is dear, and another pool's error does not say whether it will pass. */
async function sendOutcome(
  claim: PolledJob,
  call: () => Promise<unknown>,
  { claims, clock, log }: PollingDeps,
  signal: AbortSignal,
): Promise<Closure["reason"]> {
  const job = claim.job.id;
  for (let attempt = 1; ; attempt++) {
    const refusal = await refusalOf(call());
    if (!refusal) {
      claims.answered.set(job, true);
      return "settled";
    }
    if (isFinal(refusal) || attempt === OUTCOME_ATTEMPTS) {
      // The message may quote the outcome.
      log.warn(
        { job },
        `The pool did not take the job's outcome: ${claim.job.encrypted ? refusal.code : refusal.message}`,
      );
      claims.skip(claim, clock.now() + SKIP);
      return "lost";
    }
    await sleep(clock, backoff(attempt), signal);
  }
}

async function refusalOf(call: Promise<unknown>): Promise<RpcError | undefined> {
  try {
    await call;
    return undefined;
  } catch (error) {
    if (!(error instanceof RpcError) || isTransientCallError(error)) throw error;
    return error;
  }
}

/** The job has ended, or is not this node's. */
function isFinal(refusal?: RpcError): boolean {
  return refusal?.code === "FAILED_PRECONDITION" || refusal?.code === "NOT_FOUND";
}
