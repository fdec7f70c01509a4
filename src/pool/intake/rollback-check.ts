import { type Clock, MINUTE, SECOND, toSeconds } from "../../base/clock.js";
import { openReceipt } from "../../contextvm/receipt.js";
import { FEEDBACK } from "../../nip90/kinds.js";
import { isHex32, type NostrEvent, tagValue } from "../../nostr/event.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import type { Store } from "../../store/store.js";
import type { JobRecord } from "../../store/tables/job-record.js";
import { retriedAt } from "../jobs/timeline.js";
import type { Keyring } from "../routing/keyring.js";

/** A database that has not been used for this long counts as restored, whatever the relays say. */
export const STALE_AFTER = 10 * MINUTE;
/** Whatever was published after a snapshot is among the newest events, so a few are enough. */
const NEWEST_EVENTS = 20;
/** The pool's start waits for this query, so it is brief. */
const WAIT = { timeout: 3 * SECOND, grace: SECOND, skipDead: true };

export interface RollbackCheckDeps {
  store: Store;
  relays: RelaySet;
  keyring: Keyring;
  clock: Clock;
}

/**
 * Whether a snapshot of the whole disk may have been rolled back. That brings back the same file, so only the relays
 * can tell it from an ordinary restart: they have feedback of ours that the database does not know of. If no relay
 * answers, it cannot be ruled out.
 */
export async function mayBeRolledBack({ store, relays, keyring, clock }: RollbackCheckDeps): Promise<boolean> {
  if (await store.read((tables) => tables.cursors.isEmpty())) return false;
  const runners = await store.read((tables) => tables.runners.all());
  const authors = [...new Set([keyring.pool.pubkey, ...runners.map(({ service }) => keyring.of(service).pubkey)])];
  const filter = { authors, kinds: [FEEDBACK], since: toSeconds(clock.now() - STALE_AFTER), limit: NEWEST_EVENTS };
  const found = await relays.query(filter, WAIT).catch(() => undefined);
  if (!found) return true;
  for (const published of found.events) {
    const feedback = openReceipt(published, keyring.pool);
    const id = tagValue(feedback.tags, "e") ?? "";
    if (!isHex32(id)) continue;
    const job = await store.read((tables) => tables.jobs.find(id));
    if (isLaterThan(feedback, job?.record)) return true;
  }
  return false;
}

/** Whether an event was made after this state of its job, or for a job that the database lacks. */
function isLaterThan({ kind, tags }: NostrEvent, record?: JobRecord): boolean {
  const showsResult = kind !== FEEDBACK || tagValue(tags, "status") === "success";
  if (!showsResult) return Number(tagValue(tags, "sequence")) > (record?.feedback ?? 0);
  // A `success` has no sequence number. A retried job may have had one before, for a result that was not delivered.
  return !record || (record.state.name !== "finished" && retriedAt(record) === undefined);
}
