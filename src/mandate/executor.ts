import { isMsats } from "../wallet/untrusted.js";
import { buy, type PurchaseResult, settle } from "./buying.js";
import { MandateError } from "./errors.js";
import type { MandateReceipt } from "./order.js";
import type { ActionPlan } from "./planners.js";
import type { MandateRunOptions } from "./proposal.js";
import type { Purchase } from "./purchase.js";
import type { MandateSession } from "./session.js";
import { type SessionConfig, SessionFactory } from "./session-factory.js";

/** A job that was bought under a mandate. */
export interface Swap {
  /** The id of the request. */
  job: string;
  /** The result. */
  content: string;
  /** The hash of the job's payment. A job that was free has none. */
  txHash?: string;
}

/**
 * Buys a mandate's job as a plan says. It refuses a plan over the cap to catch a planner's mistake early; the policy
 * enforces the cap by itself.
 *
 * @example
 * ```ts
 * import { Executor, type Mandate } from "openagents-node/agent";
 *
 * declare const mandate: Mandate;
 * const plan = { amountIn: 3000, minOut: 1, reasoning: "The usual price." };
 * const { content } = await new Executor().executeSwap(plan, mandate.job, mandate.cap, mandate.id);
 * ```
 */
export class Executor {
  readonly #sessions: SessionFactory;

  constructor(config: SessionConfig = {}) {
    this.#sessions = new SessionFactory(config);
  }

  /** Requests the job and has the policy pay the provider's price, up to `amountIn`, and returns the result. */
  async executeSwap(
    plan: ActionPlan,
    spec: Purchase,
    cap: number,
    proposalId: string,
    options: MandateRunOptions = {},
  ): Promise<Swap> {
    const { amountIn } = plan;
    if (!isMsats(amountIn)) throw new MandateError(`client cap guard: amountIn ${amountIn} is not whole millisats`);
    if (amountIn > cap) throw new MandateError(`client cap guard: amountIn ${amountIn} exceeds cap ${cap}`);
    const { job, content, receipt } = await this.#sessions.withSession(proposalId, options, (session) =>
      swap(session, spec, plan, cap),
    );
    return { txHash: receipt?.hash, job, content };
  }
}

function swap(
  session: MandateSession,
  spec: Purchase,
  { amountIn, minOut }: ActionPlan,
  cap: number,
): Promise<PurchaseResult> {
  const { say } = session.deps;
  const pay = async (demand: string, result?: string): Promise<MandateReceipt> => {
    if (result !== undefined && Buffer.byteLength(result) < minOut) {
      throw new MandateError(
        `The result has ${Buffer.byteLength(result)} bytes, and minOut is ${minOut}. It is not paid for.`,
      );
    }
    const order = session.sign({ payee: spec.provider, amountIn, minOut, demand });
    say("sign", `Signed order ${order.id}, for at most ${amountIn} msats.`);
    say("submit", "Sending the order to the policy.");
    const receipt = await settle(session, spec.provider, order);
    say("submit", `Payment ${receipt.hash} has paid ${receipt.msats} msats for job ${receipt.job}.`);
    return receipt;
  };
  say("sign", `Asking ${spec.provider} for its price.`);
  // A bid is public, and a provider may ask for all of it. So the cap itself is never the bid.
  const bid = Math.min(amountIn, spec.price ?? (amountIn < cap ? amountIn : 0));
  return buy(session, spec, pay, bid);
}
