import type { WebLn } from "../client/webln-wallet.js";

/** A wallet that a page can use with one click. */
export interface PageWallet {
  /** How a button names it, as in "Pay with play money". */
  name: string;
  pay(bolt11: string): Promise<unknown>;
  /** Returns an invoice for a refund. */
  invoice(msats: number): Promise<string>;
}

/** A sandbox's play wallet. `post` sends a body to one of its server's play routes. */
export function playWallet(post: (path: string, init: RequestInit) => Promise<Response>): PageWallet {
  async function call(route: string, body: object): Promise<string> {
    const response = await post(`play/${route}`, { method: "POST", body: JSON.stringify(body) });
    const { bolt11, error } = await response.json();
    if (error) throw new Error(error);
    return bolt11;
  }
  return {
    name: "play money",
    pay: (bolt11) => call("pay", { bolt11 }),
    invoice: (msats) => call("invoice", { msats }),
  };
}

/** The WebLN wallet of a browser extension, if there is one. */
export function extensionWallet(): PageWallet | undefined {
  const { webln } = globalThis as { webln?: WebLn & { enable(): Promise<unknown> } };
  return (
    webln && {
      name: "browser wallet",
      pay: (bolt11) => webln.enable().then(() => webln.sendPayment(bolt11)),
      async invoice(msats) {
        await webln.enable();
        const made = await webln.makeInvoice?.({ amount: msats / 1000, defaultMemo: "Refund" });
        if (!made) throw new Error("This wallet cannot make an invoice. Enter a Lightning address instead.");
        return made.paymentRequest;
      },
    }
  );
}
