export type PolicyGate =
  "session" | "vote" | "approved" | "executed" | "payee" | "asset" | "action" | "cap" | "deadline";

/** The policy has refused an order, and paid nothing for it. */
export class PolicyError extends Error {
  override readonly name = "PolicyError";
  readonly gate: PolicyGate;
  readonly reason: string;

  constructor(gate: PolicyGate, reason: string) {
    super(`Refused at the gate "${gate}": ${reason}`);
    this.gate = gate;
    this.reason = reason;
  }
}

/** A run cannot go on, for a reason other than the policy's refusal. */
export class MandateError extends Error {
  override readonly name = "MandateError";
}
