import { isMsats } from "../../wallet/foreign.js";
import { buy, type Delivery, settle } from "./buying.js";
import { MandateError } from "./errors.js";
import type { Receipt } from "./order.js";
import type { ActionPlan } from "./planners.js";
import type { Purchase } from "./purchase.js";
import type { Session } from "./session.js";

/** Turns a plan into an order. Its guard catches a planner's mistake early; the policy does not rely on it. */
export class Executor {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  /** Swaps millisats for the job's result. */
  async executeSwap({ amountIn }: ActionPlan, spec: Purchase, cap: number): Promise<Delivery> {
    if (!isMsats(amountIn)) throw new MandateError(`client cap guard: amountIn ${amountIn} is not whole millisats`);
    if (amountIn > cap) throw new MandateError(`client cap guard: amountIn ${amountIn} exceeds cap ${cap}`);
    const session = this.#session;
    const { say } = session.parts;
    const pay = async (demand: string): Promise<Receipt> => {
      const order = session.sign({ payee: spec.provider, amountIn, demand });
      say("sign", `Signed order ${order.id}, for at most ${amountIn} msats.`);
      say("submit", "Sending the order to the policy.");
      const receipt = await settle(session, spec.provider, order);
      say("submit", `Payment ${receipt.hash} has paid ${receipt.msats} msats for job ${receipt.job}.`);
      return receipt;
    };
    say("sign", `Asking ${spec.provider} for its price.`);
    return buy(session, spec, pay, amountIn);
  }
}
