import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { ActionLog, LogEntry } from "../agent/store/action-log.js";
import type { Clock } from "../base/clock.js";
import { messageOf, SetupError } from "../base/errors.js";
import { parseFields } from "../base/json.js";
import type { Logger } from "../base/logger.js";
import { toEvent } from "../nostr/event.js";
import { verifyEvent } from "../nostr/schnorr.js";
import { PolicyError } from "./errors.js";
import { endpointInvoice, jobInvoice, routeFeeOf } from "./invoices.js";
import type { MandateLedger } from "./ledger.js";
import type { Mandate } from "./mandate.js";
import { type MandateStatement, ORDER, ORDER_KIND, type PayOrder } from "./order.js";
import type { Polls } from "./polls.js";
import { payeeOf } from "./purchase.js";

export interface AgentPolicyDeps {
  /** Sorted. They come from the policy's own settings, since whoever proposes could name any. */
  voters: readonly string[];
  quorum: number;
  polls: Polls;
  ledger: MandateLedger;
  orders: ActionLog;
  fetch: typeof fetch;
  clock: Clock;
  log: Logger;
}

/** The gates between an agent and the wallet. It believes nothing that the agent says. */
export class AgentPolicy {
  readonly #deps: AgentPolicyDeps;
  /** The last order of each mandate that has one under way. The next waits for it, and so sees what it paid. */
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(parts: AgentPolicyDeps) {
    this.#deps = parts;
  }

  /** Carries out a signed order, or throws a PolicyError that names the gate. */
  async enforce(signed: unknown): Promise<MandateStatement> {
    const event = toEvent(signed);
    const order = event?.kind === ORDER_KIND && verifyEvent(event) && ORDER.safeParse(parseFields(event.content)).data;
    if (!order) throw new PolicyError("session", "This is not a signed order.");
    const { proposal, pay } = order;
    const work = async (): Promise<MandateStatement> => {
      const mandate = await this.#mandate(proposal, event.pubkey);
      if (pay) await this.#pay(mandate, pay);
      return this.#deps.ledger.statement(mandate);
    };
    const cause = { trusted: false, requester: event.pubkey, id: proposal };
    return this.#inTurn(proposal, pay ? () => this.#logged({ args: pay, cause }, work) : work);
  }

  /** Resolves once no order is under way. */
  async idle(): Promise<void> {
    await Promise.all(this.#turns.values());
  }

  async #mandate(proposal: string, signer: string): Promise<Mandate> {
    const mandate = await this.#deps.polls.read(proposal).catch((error: unknown) => {
      throw error instanceof SetupError ? new PolicyError("approved", error.message) : error;
    });
    if (signer !== mandate.agent) throw new PolicyError("session", `Only ${mandate.agent} may use this mandate.`);
    return mandate;
  }

  async #pay(mandate: Mandate, { payee, amountIn, demand }: PayOrder): Promise<void> {
    const { ledger, polls, fetch, clock } = this.#deps;
    const { id, agent, job, sellers, cap, deadline } = mandate;
    await this.#requireApproval(mandate);

    const { spent, left, receipts } = await ledger.statement(mandate);
    const paid = receipts.find((receipt) => receipt.payee === payee || receipt.payee === job.provider);
    if (paid) throw new PolicyError("executed", `${paid.payee} has been paid already, by payment ${paid.hash}.`);

    const seller = [job, ...sellers].find((one) => payeeOf(one) === payee);
    if (!seller) throw new PolicyError("payee", "The mandate does not name this payee.");
    const bill = await ("url" in seller
      ? endpointInvoice(fetch, seller.url)
      : jobInvoice(polls.board, seller, agent, demand));

    if (amountIn > left) {
      throw new PolicyError("cap", `The order is for ${amountIn} msats, and ${spent} of the cap of ${cap} are spent.`);
    }
    if (bill.msats > amountIn) {
      throw new PolicyError("cap", `The price is ${bill.msats} msats, and the order allows ${amountIn}.`);
    }
    const toll = routeFeeOf(bill);
    if (bill.msats + toll > left) {
      throw new PolicyError("cap", `The invoice's route adds ${toll} msats to ${bill.msats}, and ${left} are left.`);
    }
    // Last, since all of the above takes time.
    if (clock.now() >= deadline) {
      throw new PolicyError("deadline", `The mandate ended at ${new Date(deadline).toISOString()}.`);
    }
    await ledger.pay(id, payee, bill, amountIn);
  }

  async #requireApproval(mandate: Mandate): Promise<void> {
    const { voters, quorum, polls } = this.#deps;
    if (!isDeepStrictEqual(mandate.voters, voters) || mandate.quorum < quorum) {
      throw new PolicyError("vote", "The proposal names other voters than the policy's, or a lower quorum.");
    }
    const { status, yes } = await polls.count(mandate);
    if (status === "approved") return;
    const state = `The poll is ${status}, with ${yes} of the ${mandate.quorum} votes that it needs.`;
    const strays = await polls.countInvalid(mandate);
    if (strays === 0) throw new PolicyError("approved", state);
    throw new PolicyError("vote", `${state} Ballots that are forged or from outside do not count: ${strays}.`);
  }

  async #logged(
    order: Pick<LogEntry, "args" | "cause">,
    work: () => Promise<MandateStatement>,
  ): Promise<MandateStatement> {
    const { orders, clock, log } = this.#deps;
    const entry = { ...order, id: randomUUID(), type: "pay", at: clock.now() };
    const fields = { proposal: order.cause.id, order: order.args };
    await orders.save({ ...entry, status: "running" });
    const statement = await work().catch(async (error: unknown) => {
      const reason = messageOf(error);
      log.warn(fields, reason);
      await orders.save({ ...entry, status: error instanceof PolicyError ? "refused" : "failed", reason });
      throw error;
    });
    log.info({ ...fields, spent: statement.spent }, "Paid an order.");
    await orders.save({ ...entry, status: "done" });
    return statement;
  }

  #inTurn(proposal: string, work: () => Promise<MandateStatement>): Promise<MandateStatement> {
    const result = (this.#turns.get(proposal) ?? Promise.resolve()).then(work);
    const end = (): unknown => this.#turns.get(proposal) === turn && this.#turns.delete(proposal);
    const turn: Promise<unknown> = result.then(end, end);
    this.#turns.set(proposal, turn);
    return result;
  }
}
