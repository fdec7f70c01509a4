import { readBodyUpTo } from "../base/body.js";
import { type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { type Fields, parseFields } from "../base/json.js";
import { withTimeout } from "../base/timeout.js";
import { hashOfDescription, readInvoice } from "./invoice.js";
import { isMsats, quoteUntrusted } from "./untrusted.js";
import type { Invoice } from "./wallet.js";

const TIMEOUT = 20 * SECOND;
/** LUD-06 lets a reply's metadata hold a picture of 100 KB. */
const MAX_REPLY_BYTES = 256 * 1024;

/** The `fetch` for LNURL requests. Strangers name the addresses, so it must guard each connection and each redirect. */
export type LnurlFetch = (
  url: string,
  init: { signal: AbortSignal },
) => Promise<Pick<Response, "ok" | "status" | "body">>;

export interface LightningAddressOptions {
  fetch: LnurlFetch;
  clock: Clock;
  signal?: AbortSignal;
  /** The JSON of a signed zap request (NIP-57), if the payment is to be a zap. */
  zapRequest?: string;
}

/** A Lightning address returned no usable invoice. */
export class LightningAddressError extends Error {
  override readonly name = "LightningAddressError";
}

/** Asks a Lightning address (LUD-16) for an invoice of exactly this amount (LUD-06). */
export async function invoiceFromAddress(
  address: string,
  msats: number,
  options: LightningAddressOptions,
): Promise<Invoice> {
  const request = (timeout: AbortSignal): Promise<Invoice> => {
    const signal = options.signal ? AbortSignal.any([options.signal, timeout]) : timeout;
    return requestInvoice(address, msats, { ...options, signal });
  };
  try {
    return await withTimeout(options.clock, TIMEOUT, request, `No answer came within ${TIMEOUT / SECOND} s.`);
  } catch (error) {
    // fetch's own message is only "fetch failed". The reason is in its cause.
    const reason = messageOf((error instanceof TypeError && error.cause) || error);
    throw new LightningAddressError(`No invoice for ${msats} msats from ${quoteUntrusted(address || " ")}. ${reason}`);
  }
}

async function requestInvoice(
  address: string,
  msats: number,
  { fetch, clock, signal, zapRequest }: LightningAddressOptions & { signal: AbortSignal },
): Promise<Invoice> {
  const get = async (url: URL): Promise<Fields> => readReply(await fetch(url.href, { signal }));
  const offer = await get(endpointOf(address));
  const callback = callbackFor(offer, msats);
  if (zapRequest && !offer.allowsNostr) throw new Error("It takes no zaps.");
  if (zapRequest) callback.searchParams.set("nostr", zapRequest);
  const { pr } = await get(callback);
  if (typeof pr !== "string") throw new Error("Its reply holds no invoice.");
  const invoice = readInvoice(pr);
  if (invoice.msats !== msats) throw new Error(`It gave an invoice for ${invoice.msats} msats instead.`);
  if (invoice.expiresAt <= clock.now()) throw new Error("It gave an invoice that has expired.");
  if (invoice.descriptionHash && invoice.descriptionHash !== hashOfDescription(zapRequest ?? String(offer.metadata))) {
    throw new Error("It gave an invoice for something other than it described.");
  }
  return invoice;
}

/** Returns the URL at which an address is asked. Throws if the text is not a Lightning address. */
export function endpointOf(address: string): URL {
  const form = /^(?:lightning:)?(?!\.+@)([a-z0-9_.+-]+)@([^\s/\\@?#]+)$/;
  const [, name, host] = form.exec(address.trim().toLowerCase()) ?? [];
  const url = `https://${host}/.well-known/lnurlp/${name}`;
  if (!name || !URL.canParse(url)) throw new Error("A Lightning address has the form name@example.com.");
  return new URL(url);
}

function callbackFor({ tag, callback, minSendable: least, maxSendable: most }: Fields, msats: number): URL {
  const isOffer = tag === "payRequest" && isMsats(least) && typeof most === "number";
  if (!isOffer || typeof callback !== "string" || !URL.canParse(callback)) {
    throw new Error("Its reply is not an LNURL pay request.");
  }
  if (msats < least || msats > most) throw new Error(`It takes from ${least} to ${most} msats.`);
  const url = new URL(callback);
  // Over plain HTTP, anyone on the way could substitute an invoice of their own.
  if (url.protocol !== "https:") throw new Error("Its callback is not an https:// address.");
  url.searchParams.set("amount", String(msats));
  return url;
}

async function readReply(response: Awaited<ReturnType<LnurlFetch>>): Promise<Fields> {
  const body = await readBodyUpTo(response, MAX_REPLY_BYTES);
  if (!body) throw new Error(`Its reply is over the limit of ${MAX_REPLY_BYTES} bytes.`);
  const reply = parseFields(new TextDecoder().decode(body));
  if (reply.status === "ERROR") throw new Error(`It refused: ${quoteUntrusted(reply.reason)}.`);
  if (!response.ok) throw new Error(`It answered with HTTP status ${response.status}.`);
  return reply;
}
