import type { Fields } from "../base/json.js";
import type { Nip47Method } from "../wallet/nip47.js";
import { Nip47Wallet } from "../wallet/nip47-wallet.js";
import { WalletRefusal } from "../wallet/wallet.js";

/** A browser extension's `window.webln`, once it is enabled. */
export interface WebLn {
  sendPayment(bolt11: string): Promise<{ preimage: string }>;
}

/** A wallet that can only pay. WebLN cannot look a payment up, so one that throws counts as perhaps made. */
export class WebLnWallet extends Nip47Wallet {
  readonly id = "webln";
  readonly #webln: WebLn;

  constructor(webln: WebLn) {
    super();
    this.#webln = webln;
  }

  protected async request(method: Nip47Method, { invoice }: Fields): Promise<Fields> {
    if (method === "pay_invoice") return this.#webln.sendPayment(String(invoice));
    throw new WalletRefusal("NOT_IMPLEMENTED", "A WebLN wallet can only be asked to pay: look in the wallet itself.");
  }
}
