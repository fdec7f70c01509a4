/** The check of the policy that refused an order. */
export type PolicyGate =
  | "session"
  | "vote"
  | "approved"
  | "executed"
  | "payee"
  | "asset"
  | "action"
  | "cap"
  | "deadline"
  | "target"
  | "assetOut"
  | "floor"
  | "minOut"
  | "funds"
  | "voter"
  | "commitment"
  | "owner"
  | "terms";

/**
 * The policy refused an order, and paid nothing for it.
 *
 * @example
 * ```ts
 * import { AgentRunner, PolicyError } from "openagents-node/agent";
 *
 * declare const proposalId: string;
 * await new AgentRunner().run(proposalId).catch((error) => {
 *   if (error instanceof PolicyError) console.error(error.gate, error.reason);
 * });
 * ```
 */
export class PolicyError extends Error {
  override readonly name = "PolicyError";
  /** The check that failed. */
  readonly gate: PolicyGate;
  /** Why it failed. */
  readonly reason: string;

  constructor(gate: PolicyGate, reason: string) {
    super(`Refused at the gate "${gate}": ${reason}`);
    this.gate = gate;
    this.reason = reason;
  }
}

/**
 * A run failed for a reason other than the policy's refusal, such as a provider's error. Running it again is safe.
 *
 * @example
 * ```ts
 * import { AgentRunner, MandateError } from "openagents-node/agent";
 *
 * declare const proposalId: string;
 * await new AgentRunner().run(proposalId).catch((error) => {
 *   if (error instanceof MandateError) console.error(error.message);
 * });
 * ```
 */
export class MandateError extends Error {
  override readonly name = "MandateError";
}

/** Returns an error handler that ignores a refusal at these gates, and throws any other error. */
export function unlessRefusedAt(...gates: PolicyGate[]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof PolicyError && gates.includes(error.gate))) throw error;
  };
}
