import type { Clock } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import type { HashedEvent, NostrEvent } from "../nostr/event.js";
import type { PublishResult } from "../relay-client/relay-link.js";
import type { Store } from "../store/store.js";

/** What carries events to their destinations. */
export interface OutboxTransport {
  /** One attempt, which always settles and never rejects. */
  deliver(destination: string, event: NostrEvent): Promise<PublishResult>;
  /** Whether the operator named the destination, rather than a stranger. */
  isOwn(destination: string): boolean;
}

export interface OutboxDeps {
  store: Store;
  transport: OutboxTransport;
  /** The URLs that get a copy of all that is posted. */
  webhooks?: readonly string[];
  clock: Clock;
  log: Logger;
  /** Gives the signature. */
  sign(event: HashedEvent): Promise<string>;
}
