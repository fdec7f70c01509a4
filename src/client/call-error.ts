import { JobError, SetupError } from "../base/errors.js";
import type { Charge } from "../nip90/reply.js";
import { NoRelayError } from "../relay-client/relay-set.js";

/**
 * Why a call failed.
 *
 * - `not-found`: no action has the name, or several providers' do
 * - `invalid`: the input, or the provider's template, makes no request that may be signed
 * - `unreachable`: no relay answered, or took the request
 * - `failed`: the provider reported an error, or its answer cannot be decrypted
 * - `payment-required`: the provider has a price, and no wallet or budget covers it
 * - `payment-failed`: the invoice is bad, the wallet refused, or the outcome of the payment is unknown
 * - `transfer-failed`: a file could not be uploaded or fetched, is too large, or does not match its hash
 * - `timeout`: no result came in time
 * - `closed`: the client was closed
 */
export type CallErrorCode =
  | "not-found"
  | "invalid"
  | "unreachable"
  | "failed"
  | "payment-required"
  | "payment-failed"
  | "transfer-failed"
  | "timeout"
  | "closed";

/**
 * The error of a call or a job that failed.
 *
 * @example
 * ```ts
 * import { CallError, type Job } from "openagents-node/client";
 *
 * declare const job: Job;
 * try {
 *   await job.result();
 * } catch (error) {
 *   if (error instanceof CallError && error.code === "payment-required") console.log(error.charge?.amount);
 * }
 * ```
 */
export class CallError extends Error {
  override readonly name = "CallError";
  /** Why it failed. */
  readonly code: CallErrorCode;
  /** The price, if the code is `payment-required` or `payment-failed`. */
  readonly charge: Charge | undefined;

  constructor(code: CallErrorCode, message: string, options: ErrorOptions & { charge?: Charge } = {}) {
    super(message, options);
    this.code = code;
    this.charge = options.charge;
  }
}

/** Rethrows an error, turning a NoRelayError into the CallError that users are told to expect. */
export function throwAsCallError(cause: unknown): never {
  throw cause instanceof NoRelayError ? new CallError("unreachable", cause.message, { cause }) : cause;
}

/** Reports input that a socket refuses, or a broken template, as a CallError with the code `invalid`. */
export async function asInvalidCall<Value>(work: () => Promise<Value>): Promise<Value> {
  try {
    return await work();
  } catch (cause) {
    if (cause instanceof JobError || cause instanceof SetupError)
      throw new CallError("invalid", cause.message, { cause });
    throw cause;
  }
}
