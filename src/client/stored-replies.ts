import { SECOND } from "../base/clock.js";
import { LIMITS } from "../base/limits.js";
import { FEEDBACK, resultKind } from "../nip90/kinds.js";
import type { FeedbackReply, JobReply } from "../nip90/reply.js";
import { type NostrEvent, tagValue } from "../nostr/event.js";
import type { RelaySet } from "../relay-client/relay-set.js";
import { SLOW_RELAY_GRACE } from "./relay-wait.js";
import type { JobRef } from "./reply-router.js";

const QUERY = { timeout: 10 * SECOND, grace: SLOW_RELAY_GRACE };
const ACTIVE_STATUSES = ["queued", "processing", "partial", "success"];

/** Fetches the verified replies that the relays have stored for a job: its feedback in order, and then its results. */
export async function storedReplies(
  relays: RelaySet,
  { id, kind, provider }: JobRef,
  signal: AbortSignal,
): Promise<NostrEvent[]> {
  const read = async (replyKind: number): Promise<NostrEvent[]> => {
    const filter = { kinds: [replyKind], authors: [provider], "#e": [id], limit: LIMITS.feedbackPerJob };
    const { events } = await relays.query(filter, { ...QUERY, signal });
    return events.sort(inOrderSent);
  };
  // Two queries, so that a flood of feedback can neither push the result out of the answer nor make it fail.
  const results = read(resultKind(kind));
  const feedback = read(FEEDBACK).catch(async (error: unknown) =>
    (await results).length > 0 ? [] : Promise.reject(error),
  );
  return (await Promise.all([feedback, results])).flat();
}

/** Whether any relay still has the request. A relay drops one that is cancelled or has expired. */
export async function isRequestStored(relays: RelaySet, id: string, signal: AbortSignal): Promise<boolean> {
  const { events, failures } = await relays.query({ ids: [id] }, { ...QUERY, signal });
  // A relay that did not answer may be the one that has it.
  return events.length > 0 || failures.length > 0;
}

/** Compares by `sequence` where both have one, and otherwise by date, which is only exact to the second. */
function inOrderSent(a: NostrEvent, b: NostrEvent): number {
  const sequenceOf = ({ tags }: NostrEvent): number => Number(tagValue(tags, "sequence"));
  return sequenceOf(a) - sequenceOf(b) || a.created_at - b.created_at;
}

/**
 * Whether a job's other replies show that an error or a demand for payment no longer holds: the operator has retried
 * the job, or it has gone on and so was paid for.
 */
export function isOutdated(feedback: FeedbackReply, replies: readonly JobReply[]): boolean {
  const { status, sequence = Number.NaN, timestamp } = feedback;
  if (status !== "error" && status !== "payment-required") return false;
  const outdates = status === "error" ? [...ACTIVE_STATUSES, "payment-required"] : [...ACTIVE_STATUSES, "error"];
  return replies.some(
    (other) =>
      other.type === "result" ||
      (outdates.includes(other.status) &&
        ((other.sequence ?? Number.NaN) - sequence || other.timestamp - timestamp) > 0),
  );
}
