import { MINUTE } from "../../../base/clock.js";
import { TIMING } from "../../../base/limits.js";
import { retry } from "../../../base/retry.js";
import { CAN_RUN_ATTEMPTS } from "../../../rpc/report.js";
import type { RpcError } from "../../../rpc/rpc-error.js";
import type { Closure, ReportMessage } from "../../../rpc/stream.js";
import { isRefusedCall } from "../retry-pool-call.js";
import type { PollingDeps } from "./poller.js";
import type { PolledJob } from "./polling-state.js";

/** Replaces the error of an encrypted job, which a foreign pool would publish in clear. */
const REDACTED_FAILURE = "The job failed.";
const NO_PAYMENTS = "This provider cannot take a payment through its pool.";
/** How long to ignore a job that could not be accepted or answered, since the pool may keep listing it. */
const SKIP_DURATION = MINUTE;
const OUTCOME_ATTEMPTS = 4;

/**
 * Makes the `PoolConnector` call that corresponds to a report. If the report ends the claim, returns the reason. Throws
 * only if the pool is unreachable, and the report is then sent again on the next connection.
 */
export async function forwardReport(
  polled: PolledJob,
  { type, text, delay }: ReportMessage,
  deps: PollingDeps,
  signal: AbortSignal,
): Promise<Closure["reason"] | undefined> {
  const { connector, state, clock } = deps;
  const { id: jobId, encrypted, expiration } = polled.job;
  const answer = (call: () => Promise<unknown>): Promise<Closure["reason"]> => sendOutcome(polled, call, deps, signal);
  switch (type) {
    case "claim":
      if (expiration <= clock.now()) return "expired";
      polled.accepted ||= !(await refusalOf(connector.acceptJob({ jobId }, { signal })));
      if (polled.accepted) return undefined;
      state.skip(polled, clock.monotonic() + SKIP_DURATION);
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
      state.retries.set({ ...polled, retries: polled.retries + 1 }, clock.monotonic() + delay);
      return "settled";
    case "defer":
      state.retries.set(polled, clock.monotonic() + delay);
      return "settled";
    case "decline": {
      const failedChecks = (polled.failedChecks ?? 0) + 1;
      if (!delay || failedChecks === CAN_RUN_ATTEMPTS) state.skip(polled, clock.monotonic() + TIMING.requestTtl);
      else state.retries.set({ ...polled, failedChecks }, clock.monotonic() + delay * 2 ** (failedChecks - 1));
      return "settled";
    }
    default:
      return "settled";
  }
}

/**
 * Sends a result or an error, and retries if the pool refuses it: losing an outcome is costly, and foreign pools do not
 * say which errors are temporary.
 */
async function sendOutcome(
  polled: PolledJob,
  call: () => Promise<unknown>,
  { state, clock, log }: PollingDeps,
  signal: AbortSignal,
): Promise<Closure["reason"]> {
  const job = polled.job.id;
  const when = (error: unknown, failures: number): boolean =>
    isRefusedCall(error) && !isFinal(error) && failures < OUTCOME_ATTEMPTS;
  const refusal = await refusalOf(retry(clock, call, { when, signal }));
  if (!refusal) {
    state.answered.add(job);
    return "settled";
  }
  // The message may quote the outcome, so only the code is logged for an encrypted job.
  log.warn(
    { job },
    `The pool did not take the job's outcome: ${polled.job.encrypted ? refusal.code : refusal.message}`,
  );
  state.skip(polled, clock.monotonic() + SKIP_DURATION);
  return "lost";
}

/** Returns the error with which the pool refused a call, or `undefined` on success. Other errors are thrown. */
async function refusalOf(call: Promise<unknown>): Promise<RpcError | undefined> {
  try {
    await call;
    return undefined;
  } catch (error) {
    if (!isRefusedCall(error)) throw error;
    return error;
  }
}

/** Returns whether a refusal means that the job has ended or is not assigned to this node. */
function isFinal(refusal?: RpcError): boolean {
  return refusal?.code === "FAILED_PRECONDITION" || refusal?.code === "NOT_FOUND";
}
