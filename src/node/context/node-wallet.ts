import { randomUUID } from "node:crypto";
import type { Clock } from "../../base/clock.js";
import { JobError } from "../../base/errors.js";
import { LIMITS, TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import type { Amount } from "../../nip90/job.js";
import { dialTrusted } from "../../relay-client/dial.js";
import type { Connector } from "../../rpc/connector.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { type Attempt, type Attempts, MemoryAttempts } from "../../wallet/attempts.js";
import type { Budget } from "../../wallet/budget.js";
import { parseNwc } from "../../wallet/nwc-url.js";
import { NwcWallet } from "../../wallet/nwc-wallet.js";
import { Payer, PaymentError } from "../../wallet/payer.js";
import { PaymentMonitor, type PaymentUpdate } from "../../wallet/payment-monitor.js";
import type { InvoiceParams, Wallet } from "../../wallet/wallet.js";
import { retryPoolCall } from "../pool/retry-pool-call.js";

export interface NodeWalletDeps {
  wallet: Wallet;
  connector: Connector;
  clock: Clock;
  log: Logger;
}

/** Throws a SetupError, which does not show the secret, if the URL is unusable. */
export function openNodeWallet(nwc: string, deps: Omit<NodeWalletDeps, "wallet">): NodeWallet {
  return new NodeWallet({ ...deps, wallet: new NwcWallet(parseNwc(nwc), { ...deps, dial: dialTrusted }) });
}

/** A node's wallet, and all that the node does with it. Only a node that has one loads this. */
export class NodeWallet {
  readonly wallet: Wallet;
  readonly #deps: NodeWalletDeps;
  /** Another pool keeps no attempts, and there a re-run sends its sub-jobs anew in any case. */
  readonly #localAttempts = new MemoryAttempts();
  /** When each invoice that is not known to be paid was made, the oldest first. */
  readonly #unpaid = new Map<string, number>();

  constructor(deps: NodeWalletDeps) {
    this.wallet = deps.wallet;
    this.#deps = deps;
  }

  /** Asking is free, and each invoice costs the wallet lookups, so a flood of requests must end somewhere. */
  get hasTooManyUnpaid(): boolean {
    for (const [hash, madeAt] of this.#unpaid) {
      if (madeAt > this.#deps.clock.now() - TIMING.invoiceTtl) break;
      this.#unpaid.delete(hash);
    }
    return this.#unpaid.size >= LIMITS.unpaidInvoices;
  }

  async makeInvoice(order: InvoiceParams, signal: AbortSignal): Promise<string> {
    const { hash, bolt11 } = await this.wallet.makeInvoice(order, signal);
    if (!this.hasTooManyUnpaid) this.#unpaid.set(hash, this.#deps.clock.now());
    return bolt11;
  }

  cashier(tell: (finding: PaymentUpdate) => void): PaymentMonitor {
    return new PaymentMonitor(this.#deps, (finding) => {
      if (finding.msats > 0) this.#unpaid.delete(finding.hash);
      tell(finding);
    });
  }

  /** Pays one of a sub-job's invoices, unless this run or an earlier one has. */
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
        // What a wallet says, of its balance for one, is not the customer's to hear.
        const safeToShow = error instanceof PaymentError && (error.fault === "budget" || error.fault === "invoice");
        throw safeToShow ? new JobError(`A sub-job was not paid for: ${error.message}`) : error;
      });
  }

  #attempts(job: string, signal: AbortSignal): Attempts {
    const { connector, clock } = this.#deps;
    async function ask<Local>(
      call: "findAttempt" | "beginAttempt" | "endAttempt",
      request: object,
      local: () => Promise<Local>,
    ): Promise<Attempt | Local | undefined> {
      try {
        const { json } = await retryPoolCall(() => connector[call]({ ...request, job }, { signal }), clock, signal);
        return json ? JSON.parse(json) : undefined;
      } catch (error) {
        if (error instanceof RpcError && error.code === "UNIMPLEMENTED") return local();
        throw error;
      }
    }
    return {
      find: (purpose) => ask("findAttempt", { purpose }, () => this.#localAttempts.find(purpose)),
      begin: async (attempt) => {
        const nonce = randomUUID();
        const json = JSON.stringify({ ...attempt, nonce });
        const earlier = await ask("beginAttempt", { json }, () => this.#localAttempts.begin(attempt));
        // A call that is repeated after a lost reply finds its own record, for which nothing has been sent yet.
        return earlier && "nonce" in earlier && earlier.nonce === nonce ? undefined : earlier;
      },
      end: async (hash, ending) =>
        void (await ask("endAttempt", { hash, json: JSON.stringify(ending) }, () =>
          this.#localAttempts.end(hash, ending),
        )),
    };
  }
}
