import { toSeconds } from "../base/clock.js";
import { ZAP_REQUEST } from "../nip90/kinds.js";
import type { NostrEvent } from "../nostr/event.js";
import { relayLabel } from "../relay-client/url.js";
import { invoiceFromAddress, type LightningAddressOptions } from "../wallet/lightning-address.js";
import type { Invoice } from "../wallet/wallet.js";
import type { Signer } from "./signer.js";

export interface Zapped {
  request: NostrEvent;
  provider: string;
  /** The provider's Lightning address. */
  address: string;
  /** Where the receipt is to be published, for the provider to see. */
  relays: readonly string[];
}

/** Gets an invoice that zaps a job's request (NIP-57), which is how a provider that sends no invoice is paid. */
export async function zapInvoice(
  { request, provider, address, relays }: Zapped,
  msats: number,
  { signer, ...options }: LightningAddressOptions & { signer: Signer },
): Promise<Invoice> {
  const tags = [
    ["relays", ...relays.map(relayLabel)],
    ["amount", String(msats)],
    ["p", provider],
    ["e", request.id],
    ["k", String(request.kind)],
  ];
  const zap = { kind: ZAP_REQUEST, created_at: toSeconds(options.clock.now()), tags, content: "" };
  return invoiceFromAddress(address, msats, { ...options, zapRequest: JSON.stringify(await signer.signEvent(zap)) });
}
