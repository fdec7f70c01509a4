import { isMsats } from "../wallet/untrusted.js";
import { buy, type PurchaseResult, settle } from "./buying.js";
import { connectVault, loadChain } from "./chain/connect.js";
import type { ChainConfig, ProposalId, SwapAction, SwapResult } from "./chain/types.js";
import { MandateError } from "./errors.js";
import type { MandateReceipt } from "./order.js";
import type { ActionPlan } from "./planners.js";
import type { MandateRunOptions } from "./proposal.js";
import type { Purchase } from "./purchase.js";
import type { MandateSession } from "./session.js";
import { type SessionConfig, SessionFactory } from "./session-factory.js";
import { sessionKeyOf } from "./settings.js";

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
  readonly #venue: SessionFactory | ChainConfig;

  /** With `agentPolicyId` or `govVaultId`, it swaps on a chain. */
  constructor(config: SessionConfig & ChainConfig = {}) {
    this.#venue =
      (config.agentPolicyId ?? config.govVaultId)
        ? { ...config, sessionSecretKey: sessionKeyOf(config.sessionSecretKey, config.env) }
        : new SessionFactory(config);
  }

  /** On a chain: has the policy make the swap, and returns it once it is confirmed. */
  executeSwap(
    plan: ActionPlan<bigint>,
    spec: SwapAction,
    cap: bigint,
    proposalId: ProposalId,
    options?: MandateRunOptions,
  ): Promise<SwapResult>;
  /** Over Lightning: requests the job, has the policy pay its price, up to `amountIn`, and returns the result. */
  executeSwap(
    plan: ActionPlan,
    spec: Purchase,
    cap: number,
    proposalId: string,
    options?: MandateRunOptions,
  ): Promise<Swap>;
  async executeSwap(
    plan: ActionPlan<number | bigint>,
    spec: Purchase | SwapAction,
    cap: number | bigint,
    proposalId: ProposalId,
    options: MandateRunOptions = {},
  ): Promise<Swap | SwapResult> {
    const venue = this.#venue;
    const { amountIn, minOut } = plan;
    if (amountIn > cap) throw new MandateError(`client cap guard: amountIn ${amountIn} exceeds cap ${cap}`);
    if (!(venue instanceof SessionFactory)) {
      if (!("assetIn" in spec)) throw new MandateError("This executor swaps on a chain, and was given a job to buy.");
      const exact = { ...plan, amountIn: BigInt(amountIn), minOut: BigInt(minOut) };
      return (await loadChain()).executeSwap(await connectVault(venue), exact, spec, proposalId, options);
    }
    if ("assetIn" in spec) throw new MandateError("To swap on a chain, give the executor an agentPolicyId.");
    if (!isMsats(amountIn)) throw new MandateError(`client cap guard: amountIn ${amountIn} is not whole millisats`);
    const { job, content, receipt } = await venue.withSession(String(proposalId), options, (session) =>
      swap(session, spec, { ...plan, amountIn: Number(amountIn), minOut: Number(minOut) }, Number(cap)),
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
