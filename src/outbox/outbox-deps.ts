import type { Clock } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import type { HashedEvent, NostrEvent } from "../nostr/event.js";
import type { PublishResult } from "../relay-client/relay-link.js";
import type { Store } from "../store/store.js";

/** Sends events to relays for the outbox. */
export interface OutboxTransport {
  /** Makes one attempt. It always resolves, even on a failure or a time-out. */
  deliver(destination: string, event: NostrEvent): Promise<PublishResult>;
  /** Whether the operator configured the destination, as opposed to a stranger naming it. */
  isOwn(destination: string): boolean;
}

export interface OutboxDeps {
  store: Store;
  transport: OutboxTransport;
  /** The URLs of the webhooks, which get a copy of every message. */
  webhooks?: readonly string[];
  clock: Clock;
  log: Logger;
  /** Returns the event's signature. */
  sign(event: HashedEvent): Promise<string>;
}
