import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { httpUrl } from "../base/settings/formats.js";
import type { OfferedAction } from "../client/actions.js";
import { actionDraft } from "../client/drafts.js";
import { FIRST_REQUEST, LAST_REQUEST } from "../nip90/kinds.js";
import { runOnOf } from "../nip90/request.js";
import type { RequestDraft } from "../nip90/request-event.js";
import type { Tag } from "../nostr/event.js";
import * as field from "../nostr/fields.js";

/** The tags that are set anew for each request, and say nothing of what is bought. */
const ENVELOPE = new Set<string | undefined>(["p", "expiration", "relays", "bid", "nonce"]);

export const PURCHASE = z.strictObject({
  provider: field.pubkey,
  kind: z.int().min(FIRST_REQUEST).max(LAST_REQUEST),
  tags: z.array(z.array(z.string())).overwrite(withoutEnvelope),
  content: z.string().default(""),
  price: z.int().min(0).optional(),
});

export const SELLER = z.union([z.strictObject({ url: field.parsedAs(httpUrl) }), PURCHASE], {
  error: "must be a job, or { url } with an http:// or https:// URL",
});

/** One exact job, input included. It holds the rendered request, because a provider could change its template. */
export interface Purchase {
  /** The provider's public key. */
  provider: string;
  /** The kind of the request. */
  kind: number;
  /** The request's tags, without those that are set anew for each request, such as `expiration`. */
  tags: string[][];
  /** The request's content. */
  content: string;
  /** The price that the provider announced, in millisats. The voters see it, and the policy pays no more. */
  price?: number;
}

/** A `Purchase` as a proposal gives it: the content may be left out. */
export type PurchaseTerms = Omit<Purchase, "content"> & { content?: string };

/** A source of data: a job, or an L402 endpoint. */
export type Seller = Purchase | { url: string };

/**
 * Renders an announced action with this input into the job of a mandate's terms.
 *
 * @example
 * ```ts
 * import { purchaseOf } from "openagents-node/agent";
 * import { type Client } from "openagents-node/client";
 *
 * declare const client: Client;
 * const job = purchaseOf(await client.find("shout"), { text: "hello" });
 * ```
 */
export function purchaseOf(action: OfferedAction, input: object): Purchase {
  const { kind, tags, content = "" } = actionDraft(action, input, "", 0);
  const { provider, price } = action;
  return { provider, kind, tags: withoutEnvelope(tags), content, ...(typeof price === "number" && { price }) };
}

/** A provider's key, or an endpoint's URL. */
export function payeeOf(seller: Seller): string {
  return "url" in seller ? seller.url : seller.provider;
}

/** Whether a request is for exactly this job. */
export function asksFor(request: RequestDraft, { kind, tags, content }: Purchase): boolean {
  return request.kind === kind && request.content === content && isDeepStrictEqual(withoutEnvelope(request.tags), tags);
}

export function describeSeller(seller: Seller): string {
  if ("url" in seller) return seller.url;
  const { provider, kind, tags, content, price } = seller;
  const announced = price === undefined ? "" : ` at its announced price of ${price} msats`;
  const request = JSON.stringify(content ? { tags, content } : tags);
  return `${JSON.stringify(runOnOf(tags) ?? "a job")} (kind ${kind}) from ${provider}${announced}, as ${request}`;
}

function withoutEnvelope(tags: Tag[]): Tag[] {
  return tags.filter(([name]) => !ENVELOPE.has(name));
}
