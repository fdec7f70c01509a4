import { parseFields } from "../base/json.js";
import { ZAP_RECEIPT, ZAP_REQUEST } from "../nip90/kinds.js";
import { isHex32, type NostrEvent, tagValue, tagValues, toEvent } from "../nostr/event.js";
import { verifyEvent } from "../nostr/schnorr.js";
import { hashOfDescription } from "./invoice.js";
import { readInvoiceField } from "./nip47.js";
import type { PaymentLookup } from "./wallet.js";

/** A verified zap request (NIP-57, kind 9734). */
export interface ZapRequest {
  sender: string;
  recipient: string;
  /** The event that is zapped. */
  eventId?: string;
  /** The request's exact text, to which the invoice commits. */
  text: string;
}

/** What a receipt claims (NIP-57). Anyone can sign a receipt: only `provesZap` shows that it is true. */
export interface Zap extends ZapRequest {
  eventId: string;
  hash: string;
  msats: number;
}

/** Returns `undefined` unless the text is a signed request with one recipient, at most one event, and no other amount. */
export function readZapRequest(text: string, msats: number): ZapRequest | undefined {
  const request = toEvent(parseFields(text));
  if (request?.kind !== ZAP_REQUEST) return undefined;
  const [recipient, ...otherRecipients] = tagValues(request.tags, "p");
  const [eventId, ...otherEvents] = tagValues(request.tags, "e");
  const fits = tagValues(request.tags, "amount").every((amount) => Number(amount) === msats);
  if (!isHex32(recipient) || otherRecipients.length + otherEvents.length > 0 || !fits) return undefined;
  return verifyEvent(request) ? { sender: request.pubkey, recipient, eventId, text } : undefined;
}

/** Reads a receipt for a zap of one event. The event's id comes from the signed request, not from the receipt's tags. */
export function readZap({ kind, tags }: Pick<NostrEvent, "kind" | "tags">): Zap | undefined {
  const invoice = kind === ZAP_RECEIPT ? readInvoiceField({ invoice: tagValue(tags, "bolt11") }) : undefined;
  const request = invoice && readZapRequest(tagValue(tags, "description") ?? "", invoice.msats);
  if (!invoice || !isHex32(request?.eventId)) return undefined;
  return { ...request, eventId: request.eventId, hash: invoice.hash, msats: invoice.msats };
}

/**
 * Whether a payment that our own account received, as `Nip47Wallet.received` shows, is the zap's amount for that exact
 * request. The receipt's invoice is no evidence, as anyone can write one around the hash of another payment.
 */
export function provesZap(found: PaymentLookup, zap: Zap): boolean {
  if (found.state !== "settled" || found.direction !== "incoming") return false;
  // A wallet may keep a note beside a description hash. Only the hash is part of what was paid.
  const committed = found.descriptionHash ?? hashOfDescription(found.description ?? "");
  return found.hash === zap.hash && found.msats >= zap.msats && committed === hashOfDescription(zap.text);
}
