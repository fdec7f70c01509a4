import { toSeconds } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { parseFields } from "../base/json.js";
import type { Client } from "../client/client.js";
import type { EventTemplate, NostrEvent } from "../nostr/event.js";
import type { Identity } from "../nostr/identity.js";
import { MandateError, PolicyError, type PolicyGate } from "./errors.js";
import type { Mandate } from "./mandate.js";
import { type MandateStatement, ORDER_KIND, type PayOrder, type PolicyOrder } from "./order.js";
import type { Proposal } from "./proposal.js";

/** @internal */
export interface MandateSessionDeps extends Omit<Proposal, "polls"> {
  /** The session key. */
  identity: Identity;
  /** Signs with the session key, and has no wallet. */
  client: Client;
  policyUrl: string;
  /** Fetches sellers' URLs through the address guard. */
  fetch: typeof fetch;
}

/**
 * An agent's work under one mandate. It holds the session key and sends orders to the policy, and never has the wallet.
 *
 * @example
 * ```ts
 * import { AgentRunner, DeterministicPlanner, type MandateSession } from "openagents-node/agent";
 *
 * const planner = ({ mandate }: MandateSession) =>
 *   new DeterministicPlanner({ slippageBps: mandate.cap > 100_000 ? 10 : 100 });
 * const runner = new AgentRunner({}, { planner });
 * ```
 */
export class MandateSession {
  /** The terms that the voters were asked to approve. */
  readonly mandate: Mandate;
  /** @internal */
  readonly deps: MandateSessionDeps;

  /** @internal */
  constructor(deps: MandateSessionDeps) {
    this.mandate = deps.mandate;
    this.deps = deps;
  }

  /** @internal Signs an order. An order with nothing to pay only asks for the statement. */
  sign(pay?: PayOrder, other?: Pick<PolicyOrder, "request" | "refund">): NostrEvent {
    const { identity, clock } = this.deps;
    const content = JSON.stringify({ proposal: this.mandate.id, pay, ...other });
    return identity.sign({ kind: ORDER_KIND, created_at: toSeconds(clock.now()), tags: [], content });
  }

  /** @internal Sends an order to the policy. Throws a PolicyError if the policy refuses it. */
  async submit(order: NostrEvent): Promise<MandateStatement> {
    const { policyUrl, signal } = this.deps;
    const request = { method: "POST", body: JSON.stringify(order), signal };
    const response = await fetch(new URL("/orders", policyUrl), request).catch((error: Error) => {
      signal?.throwIfAborted();
      const fix = "Start `openagents policy`, and run again: nothing is paid twice.";
      throw new MandateError(`The policy at ${policyUrl} did not answer (${messageOf(error.cause ?? error)}). ${fix}`);
    });
    if (response.ok) return (await response.json()) as MandateStatement;
    const { gate, reason = `status ${response.status}` } = parseFields(await response.text());
    throw gate ? new PolicyError(gate as PolicyGate, String(reason)) : new MandateError(`The policy failed: ${reason}`);
  }

  /** @internal Has the policy sign a request for one of the mandate's jobs. */
  async signRequest(template: EventTemplate): Promise<NostrEvent> {
    const { request } = await this.submit(this.sign(undefined, { request: template }));
    if (!request) throw new MandateError("The policy did not sign the request.");
    return request;
  }

  /** @internal Asks the policy what the mandate has paid so far. */
  statement(): Promise<MandateStatement> {
    return this.submit(this.sign());
  }
}
