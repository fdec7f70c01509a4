import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { Clock } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import type { Attempts } from "../../wallet/attempts.js";
import { FileAttempts } from "../../wallet/file-attempts.js";
import type { Nip47Wallet } from "../../wallet/nip47-wallet.js";
import { type RefundOrder, type RefundOutcome, sendRefund } from "../../wallet/send-refund.js";

export interface NodeRefundsDeps {
  wallet: Nip47Wallet;
  /** The node's own record of the payments that it has given back. An attempt's purpose is such a payment's hash. */
  journal: Attempts;
  clock: Clock;
  log: Logger;
}

/** Returns a node's refunds, with their journal in its data folder. */
export function openNodeRefunds(dataDir: string, deps: Omit<NodeRefundsDeps, "journal">): NodeRefunds {
  return new NodeRefunds({ ...deps, journal: new FileAttempts(join(dataDir, "refunds.jsonl")) });
}

/**
 * Pays the refunds that the pool orders. The pool may be a stranger's, so an order alone is not trusted: the node
 * gives back only what the wallet shows as received, and each payment only once.
 */
export class NodeRefunds {
  readonly #deps: NodeRefundsDeps;
  /** The hashes of the payments whose refund is being sent now. */
  readonly #underWay = new Set<string>();

  constructor(deps: NodeRefundsDeps) {
    this.#deps = deps;
  }

  async pay(order: RefundOrder): Promise<RefundOutcome> {
    const { wallet, clock, log } = this.#deps;
    const { payments, msats } = order;
    if (payments.some((hash) => this.#underWay.has(hash))) return { state: "unknown", reason: "It is under way." };
    for (const hash of payments) this.#underWay.add(hash);
    const outcome = await sendRefund(order, { wallet, clock, approve: (_, signal) => this.approve(order, signal) });
    for (const hash of payments) this.#underWay.delete(hash);
    if (outcome.state === "paid") log.info({ msats, feeMsats: outcome.feeMsats }, "Refunded a customer.");
    if (outcome.state === "failed") log.warn({ msats }, `A refund was not paid. ${outcome.reason}`);
    return outcome;
  }

  /** Throws unless the order gives back no more than its payments brought in, and none of them a second time. */
  async approve(order: RefundOrder, signal: AbortSignal): Promise<void> {
    let received = 0;
    for (const hash of new Set(order.payments)) received += await this.#received(hash, signal);
    if (received < order.msats) throw new Error(`The wallet shows only ${received} msats as received for it.`);
    for (const hash of order.payments) await this.#record(hash, order, signal);
  }

  async #received(hash: string, signal: AbortSignal): Promise<number> {
    const { wallet } = this.#deps;
    const payment = await wallet.received(hash, signal);
    if (payment) return payment.msats;
    // Without the account's history, a lookup is the only proof that there is.
    if ((await wallet.info(signal)).methods.includes("list_transactions")) return 0;
    const found = await wallet.lookup(hash, signal);
    return found.state === "settled" && found.direction === "incoming" ? found.msats : 0;
  }

  async #record(payment: string, order: RefundOrder, signal: AbortSignal): Promise<void> {
    const { wallet, journal } = this.#deps;
    const { msats, expiresAt } = order;
    // The journal takes each hash once, but an invoice may be tried again, and may give back several payments.
    const attempt = { purpose: payment, hash: `${order.hash} ${randomUUID()}`, msats, expiresAt, walletId: wallet.id };
    const earlier = await journal.begin(attempt);
    const [refund = ""] = earlier?.hash.split(" ") ?? [];
    if (!earlier || refund === order.hash) return;
    const found = await wallet.lookup(refund, signal);
    if (found.state === "settled" || (found.state === "open" && found.direction === "outgoing")) {
      throw new Error(`This node has already given back payment ${payment}.`);
    }
    await journal.end(earlier.hash, { state: "failed", reason: "The wallet did not pay it." });
    await this.#record(payment, order, signal);
  }
}
