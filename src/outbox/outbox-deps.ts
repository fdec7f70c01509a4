import type { Clock } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import type { HashedEvent, NostrEvent } from "../nostr/event.js";
import type { PublishResult } from "../relay-client/relay-link.js";
import type { Store } from "../store/store.js";
import type { SentResultRow } from "../store/tables/outbox-table.js";
import type { Transaction } from "../store/transaction.js";

/** `replaced` means that a job's result was not sent, because the relay has the error that has since taken its place. */
export type DeliveryResult = PublishResult | { status: "replaced" };

/** Sends events to relays for the outbox. */
export interface OutboxTransport {
  /** Makes one attempt. It always resolves, even on a failure or a time-out. */
  deliver(destination: string, event: NostrEvent): Promise<DeliveryResult>;
  /** Whether the relay has the event with this id, or `undefined` if it should be asked again later. */
  holds(destination: string, id: string): Promise<boolean | undefined>;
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
  /** Called once for each job's result that reaches its customer, in the transaction that records this. */
  onDelivered?(tx: Transaction, results: SentResultRow[]): Promise<void>;
}
