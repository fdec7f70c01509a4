import { type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import {
  isLightningAddress,
  parseRefundClaim,
  REFUND_CLAIMS,
  type RefundClaim,
  refundClaimEvent,
} from "../nip90/refund.js";
import { isEncrypted } from "../nip90/request.js";
import { schemeOf } from "../nostr/scheme.js";
import type { RelaySet } from "../relay-client/relay-set.js";
import { readInvoice } from "../wallet/invoice.js";
import { endpointOf } from "../wallet/lightning-address.js";
import { CallError, throwAsCallError } from "./call-error.js";
import type { JobHandle } from "./job-handle.js";
import { decryptFrom } from "./options.js";
import { cipherOf, type Signer } from "./signer.js";

/** How long to wait for the other relays once one has answered. */
const SLOW_RELAY_GRACE = 2 * SECOND;

export interface RefundClaimsDeps {
  signer: Signer;
  relays: RelaySet;
  clock: Clock;
  /** Aborts when the client disconnects. */
  signal: AbortSignal;
}

/** Sends and reads the signed events that tell one job's provider where to send a refund. */
export class RefundClaims {
  readonly #handle: JobHandle;
  readonly #deps: RefundClaimsDeps;

  constructor(handle: JobHandle, deps: RefundClaimsDeps) {
    this.#handle = handle;
    this.#deps = deps;
  }

  /** Resolves once a relay has the claim. It is encrypted if the signer can do so, which it can for an encrypted job. */
  async send(to: string): Promise<void> {
    const { request, provider } = this.#handle;
    const { signer } = this.#deps;
    if ((await signer.getPublicKey()) !== request.pubkey) {
      throw new CallError("invalid", `Only the key that asked for the job can claim its refund: ${request.pubkey}.`);
    }
    const cipher = isEncrypted(request) ? cipherOf(signer, schemeOf(request.content)) : undefined;
    await sendClaim({ job: request.id, provider }, to, this.#deps, cipher);
  }

  /** Returns the destination in the latest claim that the relays have. */
  async latest(): Promise<string | undefined> {
    const { request, provider } = this.#handle;
    const { signer, relays, signal } = this.#deps;
    const filter = { ...REFUND_CLAIMS, authors: [request.pubkey], "#e": [request.id] };
    const { events } = await relays.query(filter, { grace: SLOW_RELAY_GRACE, signal });
    const claims = events.filter(({ pubkey }) => pubkey === request.pubkey).map(parseRefundClaim);
    const claim = claims.find((one) => one?.job === request.id);
    return claim?.encrypted ? decryptFrom(provider, signer)(claim.content) : claim?.content;
  }
}

/** Signs a claim, and resolves once a relay has it. */
export async function sendClaim(
  { job, provider }: Pick<RefundClaim, "job" | "provider">,
  to: string,
  { signer, relays, clock, signal }: RefundClaimsDeps,
  cipher: Signer["nip44"] = signer.nip44 ?? signer.nip04,
): Promise<void> {
  const destination = checkDestination(to, clock.now());
  const content = cipher ? await cipher.encrypt(provider, destination) : destination;
  const claim = refundClaimEvent({ job, provider, content, encrypted: Boolean(cipher) }, clock.now());
  await relays.publish(await signer.signEvent(claim), { grace: SLOW_RELAY_GRACE, signal }).catch(throwAsCallError);
}

/** Returns an invoice or a Lightning address in its plain form. Throws a CallError if no refund could go there. */
function checkDestination(text: string, now: number): string {
  const destination = text
    .trim()
    .toLowerCase()
    .replace(/^lightning:(\/\/)?/, "");
  try {
    if (isLightningAddress(destination)) endpointOf(destination);
    else if (readInvoice(destination).expiresAt <= now) throw new Error("The invoice has expired.");
    return destination;
  } catch (cause) {
    const hint = "A refund goes to a Lightning address, or to an invoice for the amount that is owed.";
    throw new CallError("invalid", `${messageOf(cause)} ${hint}`, { cause });
  }
}
