import { MINUTE, SECOND } from "../base/clock.js";
import { TIMING } from "../base/limits.js";
import { type NostrEvent, tagValue, tagValues } from "../nostr/event.js";
import { ANNOUNCEMENT, DELETION, HEARTBEAT } from "./kinds.js";
import type { Listing } from "./listing.js";
import { SERVICE_HEARTBEAT_TTL } from "./service.js";

/** A pool repeats the announcement of each node that is connected, so one that is older than this has been missed. */
const RENEWAL_OVERDUE = TIMING.reannounce + 2 * MINUTE;

/**
 * Drops the nodes that their pool has stopped announcing while it goes on announcing others. Only the pool's own dates
 * are compared, so the reader's clock does not matter.
 */
export function withoutRetiredNodes(listings: readonly Listing[]): Listing[] {
  const nodes = listings.filter(isNode);
  const latest = new Map(nodes.toSorted((a, b) => a.timestamp - b.timestamp).map((one) => [one.pool, one.timestamp]));
  return listings.filter((one) => !isNode(one) || (latest.get(one.pool) ?? 0) - one.timestamp <= RENEWAL_OVERDUE);
}

/** The address by which a NIP-09 deletion names the listing's announcement. */
export function addressOf(listing: Listing): string {
  return `${ANNOUNCEMENT}:${listing.pool}:${identifierOf(listing)}`;
}

/** Whether one of these verified events deletes the listing. Not every relay acts on a deletion. */
export function isWithdrawn(listing: Listing, events: readonly NostrEvent[]): boolean {
  return events.some(
    ({ kind, pubkey, created_at, tags }) =>
      kind === DELETION &&
      pubkey === listing.pool &&
      created_at * SECOND >= listing.timestamp &&
      tagValues(tags, "a").includes(addressOf(listing)),
  );
}

/**
 * Judges a listing by its heartbeat among these verified events. A node's heartbeat is its announcement, which also says
 * when the node has stopped.
 */
export function statusOf(listing: Listing, events: readonly NostrEvent[], now: number): Listing["status"] {
  if (listing.status === "offline") return "offline";
  if (isNode(listing)) return now - listing.timestamp <= RENEWAL_OVERDUE ? "online" : "offline";
  const heartbeats = events.filter(
    ({ kind, pubkey, tags }) =>
      kind === HEARTBEAT && pubkey === listing.pool && (tagValue(tags, "d") ?? "") === identifierOf(listing),
  );
  const isAlive = ({ created_at, tags }: NostrEvent): boolean =>
    now - created_at * SECOND <= SERVICE_HEARTBEAT_TTL && tagValue(tags, "status") !== "offline";
  if (heartbeats.some(isAlive)) return "online";
  // Relays drop an expired heartbeat. A pool's listed runner always sends one, but other providers may never do so.
  return heartbeats.length > 0 || listing.host ? "offline" : "unknown";
}

function isNode({ actions }: Listing): boolean {
  return actions.length > 0;
}

function identifierOf({ id, pool }: Listing): string {
  return id.slice(pool.length + 1);
}
