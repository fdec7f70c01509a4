import { randomUUID } from "node:crypto";
import { type Clock, MINUTE } from "../../base/clock.js";
import { JobError, messageOf } from "../../base/errors.js";
import { LIMITS, TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { retry } from "../../base/retry.js";
import { withTimeout } from "../../base/timeout.js";
import type { Amount } from "../../nip90/job.js";
import { refundInvoiceParams } from "../../nip90/refund.js";
import { Identity } from "../../nostr/identity.js";
import { dialTrusted } from "../../relay-client/dial.js";
import type { Connector } from "../../rpc/connector.js";
import { hasRpcCode } from "../../rpc/rpc-error.js";
import { type Attempt, type Attempts, MemoryAttempts } from "../../wallet/attempts.js";
import type { Budget } from "../../wallet/budget.js";
import type { Nip47Wallet } from "../../wallet/nip47-wallet.js";
import { parseNwc } from "../../wallet/nwc-url.js";
import { NwcWallet } from "../../wallet/nwc-wallet.js";
import { Payer, PaymentError } from "../../wallet/payer.js";
import { PaymentMonitor, type PaymentUpdate } from "../../wallet/payment-monitor.js";
import type { Invoice, InvoiceParams } from "../../wallet/wallet.js";
import { retryPoolCall } from "../pool/retry-pool-call.js";

/** How long a claim to a refund is retried while the wallet or the pool is away. */
const CLAIM_TIMEOUT = MINUTE;

export interface NodeWalletDeps {
  wallet: Nip47Wallet;
  /** The node's id: the public key of its token. */
  node: string;
  connector: Connector;
  clock: Clock;
  log: Logger;
}

/**
 * Connects to the wallet at a Nostr Wallet Connect URL. Throws a SetupError, without the secret, if the URL is invalid.
 */
export function openNodeWallet(
  nwc: string,
  token: Uint8Array,
  deps: Omit<NodeWalletDeps, "wallet" | "node">,
): NodeWallet {
  return new NodeWallet({
    ...deps,
    node: new Identity(token).pubkey,
    wallet: new NwcWallet(parseNwc(nwc), { ...deps, dial: dialTrusted }),
  });
}

/** A node's wallet: it issues invoices for jobs and pays for sub-jobs. This module is loaded only if `NWC` is set. */
export class NodeWallet {
  readonly wallet: Nip47Wallet;
  readonly #deps: NodeWalletDeps;
  /**
   * Payment attempts on a foreign pool, which cannot store them. Memory is enough, since a re-run there sends new
   * sub-jobs anyway.
   */
  readonly #localAttempts = new MemoryAttempts();
  /** The creation time of each invoice that is not known to be paid, by payment hash, oldest first. */
  readonly #unpaid = new Map<string, number>();

  constructor(deps: NodeWalletDeps) {
    this.wallet = deps.wallet;
    this.#deps = deps;
  }

  /** A signed proof, for the pool, that this node has its wallet's secret. */
  get proof(): string {
    return this.wallet.proofFor(this.#deps.node);
  }

  /**
   * Whether the limit on open invoices is reached. Requests are free and each invoice costs wallet lookups, so the
   * number must be bounded.
   */
  get hasTooManyUnpaid(): boolean {
    for (const [hash, madeAt] of this.#unpaid) {
      if (madeAt > this.#deps.clock.monotonic() - TIMING.invoiceTtl) break;
      this.#unpaid.delete(hash);
    }
    return this.#unpaid.size >= LIMITS.unpaidInvoices;
  }

  async makeInvoice(params: InvoiceParams, signal: AbortSignal): Promise<string> {
    const { hash, bolt11 } = await this.wallet.makeInvoice(params, signal);
    if (!this.hasTooManyUnpaid) this.#unpaid.set(hash, this.#deps.clock.monotonic());
    return bolt11;
  }

  /** Returns a monitor that watches this wallet's invoices on the pool's behalf. */
  createMonitor(onUpdate: (update: PaymentUpdate) => void): PaymentMonitor {
    return new PaymentMonitor(this.#deps, (update) => {
      if (update.msats > 0) this.#unpaid.delete(update.hash);
      onUpdate(update);
    });
  }

  /** Pays one of a sub-job's invoices, unless this run or an earlier one already has. */
  async pay(
    job: string,
    { amount, bolt11 }: Amount & { bolt11: string },
    budget: Budget,
    signal: AbortSignal,
  ): Promise<void> {
    const payer = new Payer({ ...this.#deps, attempts: this.#attempts(job, signal) });
    await payer
      .pay({ purpose: bolt11.toLowerCase(), bolt11, msats: amount, budget }, signal)
      .catch((error: unknown) => {
        // Other wallet errors can reveal private facts, such as the balance, so the customer does not see them.
        const safeToShow = error instanceof PaymentError && (error.fault === "budget" || error.fault === "invoice");
        throw safeToShow ? new JobError(`A sub-job was not paid for: ${error.message}`) : error;
      });
  }

  /**
   * Claims back what this wallet has paid, or may have, of a sub-job's invoices. A provider reads a claim only once it
   * owes something, so the sub-job need not have ended. It never rejects.
   */
  async claimRefund(job: string, invoices: Iterable<string>): Promise<void> {
    const { wallet, connector, clock, log } = this.#deps;
    const claim = async (signal: AbortSignal): Promise<void> => {
      let msats = 0;
      for (const bolt11 of invoices) {
        const attempt = await this.#attempts(job, signal).find(bolt11.toLowerCase());
        if (attempt?.walletId === wallet.id) msats += attempt.msats;
      }
      if (msats === 0) return;
      const makeInvoice = (): Promise<Invoice> => wallet.makeInvoice(refundInvoiceParams(job, msats), signal);
      const { bolt11: invoice } = await retry(clock, makeInvoice, { when: () => !signal.aborted, signal });
      await retryPoolCall(() => connector.claimRefund({ job, invoice }, { signal }), clock, signal);
      log.info({ subJob: job, msats }, "Claimed a refund for a sub-job.");
    };
    await withTimeout(clock, CLAIM_TIMEOUT, claim).catch((error: unknown) =>
      log.warn({ subJob: job }, `A sub-job's refund is not claimed. ${messageOf(error)}`),
    );
  }

  /** Returns a store of payment attempts that lives on the pool, so that it survives a crash of this node. */
  #attempts(job: string, signal: AbortSignal): Attempts {
    const { connector, clock } = this.#deps;
    async function callPool<Local>(
      call: "findAttempt" | "beginAttempt" | "endAttempt",
      request: object,
      local: () => Promise<Local>,
    ): Promise<Attempt | Local | undefined> {
      try {
        const { json } = await retryPoolCall(() => connector[call]({ ...request, job }, { signal }), clock, signal);
        return json ? JSON.parse(json) : undefined;
      } catch (error) {
        if (hasRpcCode(error, "UNIMPLEMENTED")) return local();
        throw error;
      }
    }
    return {
      find: (purpose) => callPool("findAttempt", { purpose }, () => this.#localAttempts.find(purpose)),
      begin: async (attempt) => {
        const nonce = randomUUID();
        const json = JSON.stringify({ ...attempt, nonce });
        const earlier = await callPool("beginAttempt", { json }, () => this.#localAttempts.begin(attempt));
        // If the reply was lost and the call retried, the pool returns our own record. The nonce identifies it, and no
        // payment has been sent for it yet.
        return earlier && "nonce" in earlier && earlier.nonce === nonce ? undefined : earlier;
      },
      end: async (hash, outcome) =>
        void (await callPool("endAttempt", { hash, json: JSON.stringify(outcome) }, () =>
          this.#localAttempts.end(hash, outcome),
        )),
    };
  }
}
