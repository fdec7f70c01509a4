import { HOUR } from "../../base/clock.js";
import { WEBHOOK_PREFIX } from "../../outbox/webhook-endpoints.js";
import type { FailedDelivery } from "../../store/tables/delivery-table.js";
import type { ReplyRelays } from "../routing/reply-relays.js";
import type { JobCommand } from "./commands.js";
import type { BatchJob, JobBatch } from "./job-batch.js";

/** How long a relay gets to take a result, if it counts as the customer's only after the others have failed. */
const LATE_RELAY_TTL = HOUR;

/**
 * Handles a result that none of the customer's relays took: the job fails, and those relays are sent an error instead.
 * No other relay is, since it may hold the result. `letter` is the result's event id.
 */
export async function failUndelivered(batch: JobBatch, letter: string, relays: ReplyRelays): Promise<void> {
  const { tx } = batch;
  const failed = await tx.deliveries.lockFailed(letter);
  if (!failed) return;
  const stored = await tx.jobHistory.lockFinished(failed.job);
  const [job] = batch.addLocked(stored ? [stored] : []);
  const untried = job ? untriedRelays(batch, job, failed, relays) : [];
  for (const url of untried) await tx.deliveries.addDestination(letter, url, tx.now, tx.now + LATE_RELAY_TTL);
  if (untried.length > 0) return;

  await tx.deliveries.withdraw(letter, WEBHOOK_PREFIX);
  const { refusals } = failed;
  const route = {
    destinations: refusals.map(({ destination }) => destination),
    // A relay that never answered may have taken the result after all.
    unlessHeld: {
      id: letter,
      destinations: refusals.flatMap((one) => (one.cause === "expired" ? one.destination : [])),
    },
  };
  if (job && batch.apply(job, commandFor(failed), route)) await tx.jobHistory.reopen(job.seq);
}

/**
 * Returns the relays that the request came from and that have not counted so far. Its copy from a slower relay may have
 * arrived after the result was made. They also stand in for a `relays` tag with only addresses that we do not dial, such
 * as the name under which a customer on the same machine reaches our own relay.
 */
function untriedRelays(batch: JobBatch, job: BatchJob, { refusals }: FailedDelivery, relays: ReplyRelays): string[] {
  const named = relays.namedIn(batch.requestOf(job));
  if (refusals.some(({ destination, cause }) => cause !== "blocked" && named.includes(destination))) return [];
  const tried = refusals.map(({ destination }) => destination);
  return relays.sourcesOf(job.event.id, job.record.source).filter((url) => !tried.includes(url));
}

function commandFor({ refusals }: FailedDelivery): JobCommand {
  const refusal = refusals.find(({ cause }) => cause === "refused");
  return refusal
    ? {
        type: "undelivered",
        reason: "refused",
        message: `The job is done, but every relay refused its result. One said: ${refusal.reason}`,
      }
    : { type: "undelivered", reason: "undelivered", message: "The job is done, but no relay took its result in time." };
}
