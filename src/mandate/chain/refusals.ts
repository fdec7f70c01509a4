import {
  BaseError,
  ContractFunctionRevertedError,
  ContractFunctionZeroDataError,
  decodeErrorResult,
  isHex,
} from "viem";
import { SetupError } from "../../base/errors.js";
import { safeMessageOf } from "../../evm/transaction-sender.js";
import { MandateError, PolicyError, type PolicyGate } from "../errors.js";
import { GOV_VAULT } from "./contracts/artifacts.js";

const REASONS: Partial<Record<PolicyGate, string>> = {
  session: "The caller is not the policy's session key, or that key is revoked.",
  approved: "The proposal is not approved.",
  executed: "The proposal has been spent on already.",
  deadline: "The proposal's deadline has passed.",
  target: "The venue is not the one that was approved.",
  asset: "The token to sell is not the one that was approved.",
  assetOut: "The token to buy is not the one that was approved.",
  cap: "The amount is 0, or more than is left of the cap.",
  floor: "minOut is below the rate that was approved.",
  minOut: "The venue gives less than minOut.",
  voter: "This key is not a voter's, or has voted already.",
  vote: "The vote does not allow that now. It takes ballots until it ends, and closes once, when it is decided.",
  commitment: "The ballot does not match its commitment, or is counted already.",
  owner: "Only the owner may do that.",
  terms:
    "Voters and tokens must differ, the quorum must be reachable, the floor above 0, the data's cap below the cap, and the vote must end between now and the deadline.",
};

/** Throws a contract's refusal as a PolicyError, and viem's other errors without the endpoint's URL. */
export function throwAsMandateError(error: unknown): never {
  if (!(error instanceof BaseError)) throw error;
  for (let cause: unknown = error; cause instanceof Object; cause = "cause" in cause && cause.cause) {
    const gate = "data" in cause ? gateOf(cause.data) : undefined;
    if (gate) throw new PolicyError(gate, REASONS[gate] ?? "The contract refused.");
  }
  throw new MandateError(`The call to the chain failed: ${safeMessageOf(error)}`);
}

/** Returns an error handler for a read that every contract of this kind answers. */
export function throwAsNot(kind: string, address: string): (error: unknown) => never {
  const isUnanswered = (cause: unknown): boolean =>
    cause instanceof ContractFunctionRevertedError || cause instanceof ContractFunctionZeroDataError;
  return (error) => {
    if (error instanceof BaseError && error.walk(isUnanswered))
      throw new SetupError(`The contract at ${address} is not ${kind}.`);
    throwAsMandateError(error);
  };
}

/** The gate that a revert's data names. */
function gateOf(data: unknown): PolicyGate | undefined {
  try {
    const refusal = isHex(data) ? decodeErrorResult({ abi: GOV_VAULT.abi, data }) : undefined;
    return refusal?.errorName === "Refused" ? (refusal.args[0] as PolicyGate) : undefined;
  } catch {
    return undefined;
  }
}
