import { MIB } from "../base/limits.js";
import { RELAY_EVENT_BYTES, RELAY_TAG_BYTES } from "../nip90/files.js";

/** Set by NIP-01. */
export const MAX_SUBSCRIPTION_ID_LENGTH = 64;

export interface RelayLimits {
  /**
   * The total size of the stored events, with an estimate for their indexes. Beyond it, the first to arrive are
   * dropped.
   */
  storedBytes: number;
  /**
   * The memory for remembering deletions. It is separate from `storedBytes`, so that new events cannot push a deletion
   * out.
   */
  deletionBytes: number;
  messageBytes: number;
  eventBytes: number;
  /** The longest first value of a single-letter tag, which is the part that relays index. */
  tagBytes: number;
  connections: number;
  subscriptionsPerConnection: number;
  filtersPerSubscription: number;
  /** The total size of the REQ messages of a connection's open subscriptions. */
  filterBytesPerConnection: number;
  /** The most stored events that one filter returns. It is also the default `limit`. */
  eventsPerFilter: number;
  /** A client that leaves more than this unread is disconnected. The stored events for one REQ may fill half. */
  sendBufferBytes: number;
}

export const DEFAULT_LIMITS: Readonly<RelayLimits> = {
  storedBytes: 256 * MIB,
  deletionBytes: 16 * MIB,
  messageBytes: 2 * MIB,
  eventBytes: 2 * MIB,
  tagBytes: 2 * MIB,
  connections: 512,
  subscriptionsPerConnection: 1024,
  filtersPerSubscription: 100,
  filterBytesPerConnection: 4 * MIB,
  eventsPerFilter: 5000,
  sendBufferBytes: 64 * MIB,
};

/** The sizes that strfry, the most common public relay, takes at its defaults. */
export const STRFRY_LIMITS = { messageBytes: 131_072, eventBytes: RELAY_EVENT_BYTES, tagBytes: RELAY_TAG_BYTES };

/** The NIP-11 document. Clients ignore the limits for which the NIP has no name. */
export function relayInformation(limits: RelayLimits): object {
  return {
    name: "openagents-node",
    description: "A relay for development and tests. It keeps events in memory only.",
    supported_nips: [1, 9, 11, 40],
    limitation: {
      max_message_length: limits.messageBytes,
      max_subscriptions: limits.subscriptionsPerConnection,
      max_subid_length: MAX_SUBSCRIPTION_ID_LENGTH,
      max_limit: limits.eventsPerFilter,
      default_limit: limits.eventsPerFilter,
      max_filters: limits.filtersPerSubscription,
      max_filter_bytes: limits.filterBytesPerConnection,
      max_connections: limits.connections,
      max_send_buffer_bytes: limits.sendBufferBytes,
      max_stored_bytes: limits.storedBytes,
      max_deletion_bytes: limits.deletionBytes,
    },
  };
}
