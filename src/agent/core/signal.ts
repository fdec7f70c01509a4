import type { HashedEvent } from "../../nostr/event.js";

/** Something on the network that concerns the agent, such as a message or a new follower. Keys and ids are in hex. */
export interface SignalEvent {
  /** What happened, such as `dm_received` or `new_follower`. */
  signalType: string;
  /** The id of the group, for a message in a channel. */
  channelId?: string;
  /** That group's name, or its id if it has none. */
  channelName?: string;
  /** The same as `senderAddress`. */
  senderId?: string;
  /** The public key of the event's author, or of the person whom a scan found. */
  senderAddress?: string;
  /** The whole text, exactly as its author wrote it. Treat it as untrusted. */
  messagePreview?: string;
  /** The group that it happened in or, for `community_gap`, the topic. */
  community?: string;
  /** The id of the event. */
  postCid?: string;
  /** The address of the repository. */
  projectId?: string;
  /** Whether an event raised it. This is the opposite of `fromScan`. */
  reactive?: boolean;
  /** Whether the periodic scan raised it. */
  fromScan?: boolean;
  /** The conversation that it is a part of. */
  room?: string;
  /** The event itself. For a direct message, it is the unwrapped one. */
  event?: HashedEvent;
  /** Fields that only some types have, such as `bid` or `topics`. */
  [key: string]: unknown;
}
