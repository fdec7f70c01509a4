import type { Clock } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import {
  isLightningAddress,
  parseRefundClaim,
  REFUND_CLAIMS,
  type RefundClaim,
  refundClaimEvent,
} from "../nip90/refund.js";
import { type JobReply, parseReply } from "../nip90/reply.js";
import { isEncrypted } from "../nip90/request.js";
import { tagValue } from "../nostr/event.js";
import { schemeOf } from "../nostr/scheme.js";
import type { RelaySet } from "../relay-client/relay-set.js";
import { plainForm, readInvoice } from "../wallet/invoice.js";
import { endpointOf } from "../wallet/lightning-address.js";
import { CallError, throwAsCallError } from "./call-error.js";
import type { JobHandle } from "./job-handle.js";
import { decryptFrom } from "./options.js";
import { SLOW_RELAY_GRACE } from "./relay-wait.js";
import { cipherOf, type Signer } from "./signer.js";
import { storedReplies } from "./stored-replies.js";

const DEBT_STATUSES = new Set<string | undefined>(["error", "refund-owed"]);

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

  /** Throws a CallError if `to` is an invoice for another amount than is owed, since the provider would never pay it. */
  async checkAmount(to: string): Promise<void> {
    const { request, provider } = this.#handle;
    const { signer, relays, clock, signal } = this.#deps;
    const destination = checkDestination(to, clock.now());
    if (isLightningAddress(destination) || (await signer.getPublicKey()) !== request.pubkey) return;
    const job = { id: request.id, kind: request.kind, provider };
    const events = await storedReplies(relays, job, signal).catch(throwAsCallError);
    const decrypt = isEncrypted(request) ? decryptFrom(provider, signer) : undefined;
    const replies: JobReply[] = [];
    for (const event of events) {
      // A signer may ask its user each time that it decrypts, so progress is passed over.
      const isAboutMoney = tagValue(event.tags, "amount") || DEBT_STATUSES.has(tagValue(event.tags, "status"));
      if (isAboutMoney) replies.push(await parseReply(event, decrypt));
    }
    const debts = debtsIn(replies);
    const total = debts.reduce((sum, debt) => sum + debt, 0);
    const { msats } = readInvoice(destination);
    if (total === 0 || msats === total || debts.includes(msats)) return;
    throw new CallError(
      "invalid",
      `This invoice is for ${msats / 1000} sats. Make one for exactly ${total / 1000} sats.`,
    );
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

/** Returns the millisats that the provider has said that it owes or, until it has, those of each invoice. */
function debtsIn(replies: readonly JobReply[]): number[] {
  const owed = new Map<string, number>();
  const billed = new Map<string, number>();
  for (const reply of replies) {
    if (reply.charge) billed.set(reply.charge.bolt11 ?? "", reply.charge.amount);
    // The error of a retried job replaces the earlier one, while each notice is for a payment of its own.
    if (reply.type === "feedback" && reply.owed) owed.set(reply.status === "error" ? "" : reply.id, reply.owed.msats);
  }
  return [...(owed.size > 0 ? owed : billed).values()];
}

/** Returns an invoice or a Lightning address in its plain form. Throws a CallError if no refund could go there. */
function checkDestination(text: string, now: number): string {
  const destination = plainForm(text);
  try {
    if (isLightningAddress(destination)) endpointOf(destination);
    else if (readInvoice(destination).expiresAt <= now) throw new Error("The invoice has expired.");
    return destination;
  } catch (cause) {
    const hint = "A refund goes to a Lightning address, or to an invoice for the amount that is owed.";
    throw new CallError("invalid", `${messageOf(cause)} ${hint}`, { cause });
  }
}
