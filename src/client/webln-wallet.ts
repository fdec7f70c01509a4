import type { Cancel } from "../base/clock.js";
import { readInvoice } from "../wallet/invoice.js";
import { notSentError, readPayResult } from "../wallet/nip47.js";
import {
  type Invoice,
  type InvoiceParams,
  OutcomeUnknown,
  type PayResult,
  type Wallet,
  WalletRefusal,
} from "../wallet/wallet.js";

/** A browser extension's `window.webln`, once it is enabled. */
export interface WebLn {
  /** Pays an invoice. */
  sendPayment(bolt11: string): Promise<{ preimage: string }>;
  /** Makes an invoice for an amount in sats. Refunds need it. */
  makeInvoice?(request: { amount: number; defaultMemo: string }): Promise<{ paymentRequest: string }>;
}

/**
 * A wallet that pays, and receives refunds, through a browser extension. WebLN cannot look a payment up, so one that
 * throws is treated as possibly made, and stays counted in the budget.
 *
 * @example
 * ```ts
 * import { Client, type WebLn, WebLnWallet } from "openagents-node/client";
 *
 * declare const webln: WebLn;
 * const client = new Client({ relays: ["wss://relay.example.com"], wallet: new WebLnWallet(webln), budget: 50_000 });
 * ```
 */
export class WebLnWallet implements Wallet {
  /** Always `webln`. */
  readonly id = "webln";
  /** Not supported: rejects with a WalletRefusal. */
  readonly lookup: Wallet["lookup"] = unsupported;
  /** Not supported: rejects with a WalletRefusal. */
  readonly info: Wallet["info"] = unsupported;
  /** Not supported: rejects with a WalletRefusal. */
  readonly balance: Wallet["balance"] = unsupported;
  readonly #webln: WebLn;
  #closed = false;

  constructor(webln: WebLn) {
    this.#webln = webln;
  }

  /** Asks the extension for an invoice. The extension decides for how long it can be paid. */
  async makeInvoice({ msats, description }: InvoiceParams): Promise<Invoice> {
    const made = await this.#webln.makeInvoice?.({ amount: msats / 1000, defaultMemo: description });
    const invoice = made ? readInvoice(made.paymentRequest) : await unsupported();
    if (invoice.msats === msats) return invoice;
    throw new WalletRefusal("OTHER", `Asked for ${msats} msats, the wallet made an invoice for ${invoice.msats}.`);
  }

  /** Asks the extension to pay an invoice. Once it has been asked, the signal has no effect. */
  async pay(bolt11: string, signal?: AbortSignal): Promise<PayResult> {
    if (this.#closed) throw notSentError("pay_invoice", "it is closed");
    if (signal?.aborted) throw notSentError("pay_invoice", "the wait was ended");
    const paid = readPayResult(await this.#webln.sendPayment(bolt11));
    if (!paid.preimage) throw new OutcomeUnknown("The wallet's reply to the payment has no preimage.");
    return paid;
  }

  /** WebLN reports no incoming payments, so the listener is never called. */
  onSettled(): Cancel {
    return () => {};
  }

  /** Refuses any further payment. */
  close(): void {
    this.#closed = true;
  }
}

async function unsupported(): Promise<never> {
  throw new WalletRefusal("NOT_IMPLEMENTED", "This WebLN wallet cannot be asked that: look in the wallet itself.");
}
