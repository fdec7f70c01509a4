import { backoff } from "../base/backoff.js";
import { type Clock, SECOND, sleep } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { withTimeout } from "../base/timeout.js";
import { isLightningAddress, type Owed, refundInvoiceParams } from "../nip90/refund.js";
import { readInvoice } from "../wallet/invoice.js";
import { type Wallet, WalletRefusal } from "../wallet/wallet.js";
import type { JobPayer } from "./job-payer.js";
import type { RefundClaims } from "./refund-claims.js";

/** How long to watch the wallet for a refund that the provider has said is automatic. */
const ARRIVAL_TIMEOUT = 30 * SECOND;

/**
 * What became of the money for a job that has no result.
 *
 * @example
 * ```ts
 * import { type Job, type Refund } from "openagents-node/client";
 *
 * declare const job: Job;
 * const refund: Refund | undefined = await job.refund();
 * if (refund) console.log(refund.message);
 * ```
 */
export interface Refund {
  /** The amount, in millisats. The routing fee of the payment is not given back. */
  msats: number;
  /**
   * `refunded` once your wallet shows the money, `claimed` if the provider has been told where to send it, and
   * `unclaimed` if that could not be done.
   */
  state: "refunded" | "claimed" | "unclaimed";
  /** The same in a sentence, with the reason if it is unclaimed. */
  message: string;
}

export interface RefundClaimantDeps {
  job: string;
  claims: RefundClaims;
  payer: JobPayer;
  wallet: Wallet | undefined;
  /** A Lightning address to use in place of an invoice from the wallet. */
  refundTo: string | undefined;
  /** Keeps the client from closing at once while this work is under way. */
  keepOpen(work: Promise<unknown>): void;
  clock: Clock;
  /** Aborts when the client disconnects. */
  signal: AbortSignal;
}

/** The result of claiming: a destination, or the error that kept the claim from being sent. */
type Claiming = { msats: number; automatic: boolean } & ({ to: string } | { error: unknown });

/** Asks for one job's money back, and watches the wallet for it. */
export class RefundClaimant {
  readonly #deps: RefundClaimantDeps;
  #claiming?: Promise<Claiming | undefined>;

  constructor(deps: RefundClaimantDeps) {
    this.#deps = deps;
  }

  /**
   * Claims in the background, if anything was paid. `owed` is what the provider's error says, if one has come. With
   * `again`, a claim that another process has made is repeated.
   */
  start(owed?: Owed, { again = false } = {}): void {
    this.#claiming ??= this.#claim(owed, again);
    this.#deps.keepOpen(this.#claiming);
  }

  async outcome(): Promise<Refund | undefined> {
    const claiming = await this.#claiming;
    if (!claiming) return undefined;
    const { msats, automatic } = claiming;
    if ("error" in claiming) {
      const message = `A refund of ${msats} msats is not claimed. ${messageOf(claiming.error)}`;
      return { msats, state: "unclaimed", message };
    }
    const arrives = (timeout: AbortSignal): Promise<boolean> => this.#arrives(claiming.to, automatic, timeout);
    return (await withTimeout(this.#deps.clock, ARRIVAL_TIMEOUT, arrives))
      ? { msats, state: "refunded", message: `Refunded ${msats} msats.` }
      : { msats, state: "claimed", message: `A refund of ${msats} msats is claimed. Look for it in your wallet.` };
  }

  async #claim(owed: Owed | undefined, again: boolean): Promise<Claiming | undefined> {
    const { claims, payer } = this.#deps;
    await payer.settled();
    // The provider's figure leaves out a payment that it had not seen when the job ended.
    const debt = { msats: Math.max(owed?.msats ?? 0, payer.sent), automatic: owed?.automatic ?? false };
    if (debt.msats === 0) return undefined;
    try {
      // Another process may have paid for the job, and claimed the refund too.
      const earlier = payer.sent === 0 ? await claims.latest() : undefined;
      const to = earlier ?? (await this.#destination(debt.msats));
      if (!earlier || again) await claims.send(to);
      return { ...debt, to };
    } catch (error) {
      return { ...debt, error };
    }
  }

  async #destination(msats: number): Promise<string> {
    const { job, wallet, refundTo, signal } = this.#deps;
    if (refundTo) return refundTo;
    if (!wallet) throw new Error("No wallet was given to receive it.");
    return (await wallet.makeInvoice(refundInvoiceParams(job, msats), signal)).bolt11;
  }

  /** Looks the claim's invoice up in the wallet: once, or until it is paid if the refund is `expected` now. */
  async #arrives(to: string, expected: boolean, timeout: AbortSignal): Promise<boolean> {
    const { wallet, clock, signal } = this.#deps;
    if (!wallet || isLightningAddress(to)) return false;
    for (let tries = 1; !timeout.aborted && !signal.aborted; await sleep(clock, backoff(tries++), timeout)) {
      try {
        if ((await wallet.lookup(readInvoice(to).hash, timeout)).state === "settled") return true;
      } catch (error) {
        if (error instanceof WalletRefusal && !error.temporary) return false;
      }
      if (!expected) return false;
    }
    return false;
  }
}
