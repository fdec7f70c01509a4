import { decode } from "light-bolt11-decoder";
import { messageOf } from "../base/errors.js";
import { FEEDBACK, resultKind } from "../nip90/kinds.js";
import { parseReply } from "../nip90/reply.js";
import { isHex32, type NostrEvent, tagValue } from "../nostr/event.js";
import { readInvoice } from "../wallet/invoice.js";
import type { Invoice } from "../wallet/wallet.js";
import { PolicyError } from "./errors.js";
import { challengeOf, type EndpointDeps, fetchEndpoint } from "./l402.js";
import type { Entitlement } from "./order.js";
import { asksFor, type Purchase } from "./purchase.js";

// An invoice does not say who is paid. So the policy accepts none from the agent, and gets each from its payee.

export interface PayeeInvoice {
  bolt11: string;
  /** The amount that was quoted. */
  msats: number;
  hash: string;
  entitlement: Entitlement;
}

/**
 * Returns the invoice for a job. It must be in an event that the provider signed, in reply to the policy's request for
 * the approved job.
 */
export async function jobInvoice(
  findEvent: (id: string) => Promise<NostrEvent | undefined>,
  purchase: Purchase,
  policy: string,
  demandId?: string,
): Promise<PayeeInvoice> {
  const demand = demandId ? await findEvent(demandId) : undefined;
  if (demand?.pubkey !== purchase.provider) {
    throw new PolicyError("payee", `The relays hold no such demand that ${purchase.provider} has signed.`);
  }
  const job = tagValue(demand.tags, "e");
  const answers = isHex32(job) && [FEEDBACK, resultKind(purchase.kind)].includes(demand.kind);
  const request = answers ? await findEvent(job) : undefined;
  if (request?.pubkey !== policy || !asksFor(request, purchase)) {
    throw new PolicyError("action", "The demand is not for a request that the policy signed for the approved job.");
  }
  const { charge } = await parseReply(demand);
  if (charge?.currency !== "bitcoin" || charge.protocol !== "lightning") {
    const asked = charge ? JSON.stringify(`${charge.currency} over ${charge.protocol}`.slice(0, 80)) : "no amount";
    throw new PolicyError("asset", `The provider asks ${asked}, and a mandate pays only bitcoin over Lightning.`);
  }
  const { bolt11, hash } = invoiceOf(charge.bolt11 ?? "");
  return { bolt11, hash, msats: charge.amount, entitlement: { job, signedByPolicy: true } };
}

/** Returns the invoice of an L402 endpoint, from a request that the policy makes itself. */
export async function endpointInvoice(deps: EndpointDeps, url: string): Promise<PayeeInvoice> {
  const response = await fetchEndpoint(deps, url, (unread) => unread);
  const challenge = challengeOf(response);
  if (!challenge) throw new PolicyError("asset", `${url} answers ${response.status} with no L402 challenge.`);
  const { bolt11, hash, msats } = invoiceOf(challenge.bolt11);
  return { bolt11, hash, msats, entitlement: { token: challenge.token } };
}

/** The fees on the most expensive route that the invoice suggests. The payee sets them, and may collect them too. */
export function routeFeeOf({ bolt11, msats }: PayeeInvoice): number {
  const routes = decode(bolt11).sections.flatMap((section) => (section.name === "route_hint" ? [section.value] : []));
  const sent = routes.map((hops) =>
    hops.reduceRight(
      (onward, hop) => onward + hop.fee_base_msat + Math.ceil((onward * hop.fee_proportional_millionths) / 1e6),
      msats,
    ),
  );
  return Math.max(msats, ...sent) - msats;
}

function invoiceOf(text: string): Invoice {
  try {
    return readInvoice(text);
  } catch (error) {
    throw new PolicyError("asset", messageOf(error));
  }
}
