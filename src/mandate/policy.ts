import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Clock } from "../base/clock.js";
import { messageOf, SetupError } from "../base/errors.js";
import { parseFields } from "../base/json.js";
import type { Logger } from "../base/logger.js";
import { Mutex } from "../base/mutex.js";
import { sendClaim } from "../client/refund-claims.js";
import type { Signer } from "../client/signer.js";
import { type EventTemplate, type NostrEvent, tagValues, toEvent } from "../nostr/event.js";
import { verifyEvent } from "../nostr/schnorr.js";
import type { BallotBox } from "./ballot-box.js";
import { PolicyError } from "./errors.js";
import { endpointInvoice, jobInvoice, routeFeeOf } from "./invoices.js";
import type { MandateLedger } from "./ledger.js";
import type { Mandate } from "./mandate.js";
import { type MandateReport, type MandateStatement, ORDER, ORDER_KIND, type PayOrder } from "./order.js";
import type { OrderLogEntry, PolicyStore } from "./policy-store.js";
import type { Polls } from "./polls.js";
import { asksFor, payeeOf } from "./purchase.js";

/** @internal */
export interface AgentPolicyDeps {
  /** Sorted. They come from the policy's own settings, since whoever proposes could name any. */
  voters: readonly string[];
  quorum: number;
  /** Signs requests and refund claims. A provider refunds whoever signed, so the agent must never have this key. */
  signer: Signer;
  polls: Polls;
  ballotBox: BallotBox;
  ledger: MandateLedger;
  store: PolicyStore;
  fetch: typeof fetch;
  clock: Clock;
  log: Logger;
  closing: AbortSignal;
}

/**
 * Guards the wallet: checks each order of an agent against its mandate, and pays only if every check passes. It trusts
 * nothing that the agent says, and reads the votes and the invoices itself. `startPolicy` creates and serves one.
 *
 * @example
 * ```ts
 * import { startPolicy } from "openagents-node/agent";
 *
 * const policy = await startPolicy();
 * await policy.close();
 * ```
 */
export class AgentPolicy {
  readonly #deps: AgentPolicyDeps;
  /** Orders under one mandate run one at a time, so that each sees what the earlier ones paid. */
  readonly #queues = new Map<string, { mutex: Mutex; size: number }>();

  /** @internal */
  constructor(deps: AgentPolicyDeps) {
    this.#deps = deps;
  }

  /** @internal Executes a signed order, or throws a PolicyError that names the gate. */
  async enforce(signed: unknown): Promise<MandateStatement> {
    const event = toEvent(signed);
    const order = event?.kind === ORDER_KIND && verifyEvent(event) && ORDER.safeParse(parseFields(event.content)).data;
    if (!order) throw new PolicyError("session", "This is not a signed order.");
    const { proposal, pay, request, refund } = order;
    const work = async (): Promise<MandateStatement> => {
      const mandate = await this.#mandate(proposal, event.pubkey);
      if (pay) await this.#pay(mandate, pay);
      const statement = await this.#deps.ledger.statement(mandate);
      return {
        ...statement,
        request: request && (await this.#signRequest(mandate, request)),
        refundTo: refund && (await this.#claimRefund(refund, statement)),
      };
    };
    const cause = { trusted: false as const, requester: event.pubkey, id: proposal };
    return this.#serialized(proposal, pay ? () => this.#logged({ args: pay, cause }, work) : work);
  }

  /** @internal What anyone may know of a mandate. It leaves out the proofs of payment, which open what was bought. */
  async report(proposal: string): Promise<MandateReport> {
    const { ballotBox, ledger } = this.#deps;
    const mandate = await ballotBox.read(proposal);
    const tally = await ballotBox.count(mandate);
    const { spent, receipts } = await this.#serialized(mandate.id, () => ledger.statement(mandate));
    const payments = receipts.map(({ payee, msats, hash }) => ({ payee, msats, hash }));
    return { tally, executed: payments.some(({ payee }) => payee === mandate.job.provider), spent, payments };
  }

  /** @internal Resolves once no order is in progress. */
  async idle(): Promise<void> {
    await Promise.all([...this.#queues.values()].map(({ mutex }) => mutex.run(() => {})));
  }

  async #mandate(proposal: string, signer: string): Promise<Mandate> {
    const mandate = await this.#deps.ballotBox.read(proposal).catch((error: unknown) => {
      throw error instanceof SetupError ? new PolicyError("approved", error.message) : error;
    });
    if (signer !== mandate.agent) throw new PolicyError("session", `Only ${mandate.agent} may use this mandate.`);
    return mandate;
  }

  async #signRequest(mandate: Mandate, request: EventTemplate): Promise<NostrEvent> {
    await this.#requireApproval(mandate);
    const named = tagValues(request.tags, "p");
    const approved = [mandate.job, ...mandate.sellers].some(
      (one) => "provider" in one && isDeepStrictEqual(named, [one.provider]) && asksFor(request, one),
    );
    if (!approved) throw new PolicyError("action", "The request is not for a job that was approved.");
    return this.#deps.signer.signEvent(request);
  }

  /** Claims a job's refund to the wallet. If only the agent can sign that claim, it returns the invoice for it. */
  async #claimRefund(job: string, { receipts }: MandateStatement): Promise<string | undefined> {
    const { ledger, signer, polls, clock, closing } = this.#deps;
    const paid = receipts.find((receipt) => receipt.job === job);
    if (!paid) throw new PolicyError("action", "The mandate has not paid for this job.");
    const invoice = await ledger.refundInvoice(job, paid.msats);
    if (!paid.signedByPolicy) return invoice;
    await sendClaim({ job, provider: paid.payee }, invoice, { signer, relays: polls.relays, clock, signal: closing });
    return undefined;
  }

  async #pay(mandate: Mandate, { payee, amountIn, demand, minOut }: PayOrder): Promise<void> {
    const { ledger, signer, polls, clock } = this.#deps;
    const { id, job, sellers, cap, deadline } = mandate;
    await this.#requireApproval(mandate);

    const { spent, left, receipts } = await ledger.statement(mandate);
    const paid = receipts.find((receipt) => receipt.payee === payee || receipt.payee === job.provider);
    if (paid) throw new PolicyError("executed", `${paid.payee} has been paid already, by payment ${paid.hash}.`);

    const seller = [job, ...sellers].find((one) => payeeOf(one) === payee);
    if (!seller) throw new PolicyError("payee", "The mandate does not name this payee.");
    const invoice = await ("url" in seller
      ? endpointInvoice(this.#deps, seller.url)
      : jobInvoice((event) => polls.findEvent(event), seller, await signer.getPublicKey(), demand));

    if (amountIn > left) {
      throw new PolicyError("cap", `The order is for ${amountIn} msats, and ${spent} of the cap of ${cap} are spent.`);
    }
    if (invoice.msats > amountIn) {
      throw new PolicyError("cap", `The price is ${invoice.msats} msats, and the order allows ${amountIn}.`);
    }
    if ("price" in seller && seller.price !== undefined && invoice.msats > seller.price) {
      throw new PolicyError("cap", `The price is ${invoice.msats} msats, and the voters were shown ${seller.price}.`);
    }
    const routeFee = routeFeeOf(invoice);
    if (invoice.msats + routeFee > left) {
      throw new PolicyError(
        "cap",
        `The invoice's route adds ${routeFee} msats to ${invoice.msats}, and ${left} are left.`,
      );
    }
    // The deadline is checked last, since the checks above take time.
    if (clock.now() >= deadline) {
      throw new PolicyError("deadline", `The mandate ended at ${new Date(deadline).toISOString()}.`);
    }
    await ledger.pay(id, payee, { ...invoice, entitlement: { ...invoice.entitlement, minOut } }, amountIn);
  }

  async #requireApproval(mandate: Mandate): Promise<void> {
    const { voters, quorum, polls, ballotBox } = this.#deps;
    if (!isDeepStrictEqual(mandate.voters, voters) || mandate.quorum < quorum) {
      throw new PolicyError("vote", "The proposal names other voters than the policy's, or a lower quorum.");
    }
    const { status, yes } = await ballotBox.count(mandate);
    if (status === "approved") return;
    const state = `The poll is ${status}, with ${yes} of the ${mandate.quorum} votes that it needs.`;
    const invalid = await polls.countInvalid(mandate);
    if (invalid === 0) throw new PolicyError("approved", state);
    throw new PolicyError("vote", `${state} Ballots that are forged or from outside do not count: ${invalid}.`);
  }

  async #logged(
    order: Pick<OrderLogEntry, "args" | "cause">,
    work: () => Promise<MandateStatement>,
  ): Promise<MandateStatement> {
    const { store, clock, log } = this.#deps;
    const entry = { ...order, id: randomUUID(), type: "pay" as const, at: clock.now() };
    const fields = { proposal: order.cause.id, order: order.args };
    await store.logOrder({ ...entry, status: "running" });
    const statement = await work().catch(async (error: unknown) => {
      const reason = messageOf(error);
      log.warn(fields, reason);
      await store.logOrder({ ...entry, status: error instanceof PolicyError ? "refused" : "failed", reason });
      throw error;
    });
    log.info({ ...fields, spent: statement.spent }, "Paid an order.");
    await store.logOrder({ ...entry, status: "done" });
    return statement;
  }

  #serialized(proposal: string, work: () => Promise<MandateStatement>): Promise<MandateStatement> {
    const queue = this.#queues.get(proposal) ?? { mutex: new Mutex(), size: 0 };
    this.#queues.set(proposal, queue);
    queue.size++;
    return queue.mutex.run(work).finally(() => --queue.size === 0 && this.#queues.delete(proposal));
  }
}
