import { toSeconds } from "../base/clock.js";
import { TIMING } from "../base/limits.js";
import { FEEDBACK } from "../nip90/kinds.js";
import { INVOICE_TOPIC } from "../nip90/reply-events.js";
import { type HashedEvent, type NostrEvent, tagValue } from "../nostr/event.js";
import type { Identity } from "../nostr/identity.js";

// A pool that is restored from a backup learns from the relays what it has invoiced and answered since. Relays keep no
// ContextVM reply that it could read, so it leaves them a receipt for each invoice and outcome of a billed call.

/**
 * Returns what stands for a job's id in its receipts. The id is a hash of the call, so whoever knows it can test guesses
 * at a wrapped call's author and arguments.
 */
export function receiptReference(job: string, pool: Identity): string {
  return pool.derive(`receipt ${job}`).toString("hex");
}

/** Builds a receipt. `answer` has the kind and tags that a NIP-90 reply would, and only the pool can read it. */
export function receiptEvent(
  job: string,
  answer: Pick<NostrEvent, "kind" | "tags">,
  pool: Identity,
  now: number,
): HashedEvent {
  const tags = [
    ["e", receiptReference(job, pool)],
    ["t", INVOICE_TOPIC],
    ["receipt", "true"],
    ["expiration", `${toSeconds(now + TIMING.retention)}`],
  ];
  const content = pool.encrypt(pool.pubkey, JSON.stringify(answer), "nip44");
  return pool.hash({ kind: FEEDBACK, created_at: toSeconds(now), tags, content });
}

/** Returns the answer that a verified receipt stands for, and any other event as it is. */
export function openReceipt(event: NostrEvent, pool: Identity): NostrEvent {
  if (event.pubkey !== pool.pubkey || !tagValue(event.tags, "receipt")) return event;
  try {
    const { kind, tags } = JSON.parse(pool.decrypt(pool.pubkey, event.content));
    return { ...event, kind, tags, content: "" };
  } catch {
    // A node can have the pool sign an event with any tags.
    return event;
  }
}
