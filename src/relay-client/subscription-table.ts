import { matchFilters } from "nostr-tools/filter";
import { type Cancel, SECOND } from "../base/clock.js";
import { type Filter, type NostrEvent, toEvent } from "../nostr/event.js";
import { byteLength, categorizeReason } from "./reasons.js";
import type { RelayAuth } from "./relay-auth.js";
import type { RelayConnection } from "./relay-connection.js";

const TIMEOUT = 10 * SECOND;
const TIMEOUT_WHEN_CROWDED = SECOND;
const SILENT: SubscriptionEnd = { cause: "silent", reason: `no answer within ${TIMEOUT / SECOND} s` };

/** Why a subscription ended: the relay closed it, the relay did not answer in time, or the connection was lost. */
export interface SubscriptionEnd {
  cause: "refused" | "silent" | "lost";
  reason: string;
}

export interface Subscriber {
  /** Receives an event that is well formed and matches the filter. `length` is the length of its message. */
  event?(event: NostrEvent, length: number): void;
  eose(): void;
  ended(end: SubscriptionEnd): void;
}

interface Subscription {
  filters: Filter[];
  subscriber: Subscriber;
  request: string;
  /** Whether the relay holds it open, as far as we know. */
  sent: boolean;
  received: number;
  authenticated?: true;
  /** Set once a NOTICE about too many subscriptions has shortened its time-out. */
  doubted?: true;
  /** Set from REQ to EOSE. */
  cancelTimeout?: Cancel;
}

/** The open REQs of one connection. Each either gets its EOSE in time or is ended, and all end with the connection. */
export class SubscriptionTable {
  readonly #connection: RelayConnection;
  readonly #auth: RelayAuth;
  readonly #all = new Map<string, Subscription>();
  #count = 0;

  constructor(connection: RelayConnection, auth: RelayAuth) {
    this.#connection = connection;
    this.#auth = auth;
  }

  get size(): number {
    return this.#all.size;
  }

  /** The size in bytes of the largest REQ that the relay has not answered. */
  get largestUnanswered(): number {
    return Math.max(0, ...this.#unanswered().map(([, { request }]) => byteLength(request)));
  }

  subscribe(filter: Filter | Filter[], subscriber: Subscriber): Cancel {
    const id = String(++this.#count);
    const filters = [filter].flat();
    const request = JSON.stringify(["REQ", id, ...filters]);
    const subscription = { filters, subscriber, request, sent: false, received: 0 };
    this.#all.set(id, subscription);
    if (this.#connection.isOpen) this.#send(id, subscription);
    else this.#connection.connect();
    return () => this.#remove(id);
  }

  opened(): void {
    for (const [id, subscription] of this.#all) this.#send(id, subscription);
  }

  lost(reason: string): void {
    for (const id of [...this.#all.keys()]) this.#end(id, { cause: "lost", reason });
  }

  event(id: string, value: unknown, length: number): void {
    const subscription = this.#all.get(id);
    const event = subscription && toEvent(value);
    if (!event || !matchFilters(subscription.filters, event)) return;
    subscription.received++;
    subscription.subscriber.event?.(event, length);
  }

  eose(id: string): void {
    const subscription = this.#all.get(id);
    if (!subscription?.cancelTimeout) return;
    stopTimeout(subscription);
    subscription.subscriber.eose();
  }

  closed(id: string, reason: string): void {
    const subscription = this.#all.get(id);
    if (!subscription?.sent) return;
    subscription.sent = false;
    // After its EOSE a subscription is not silently resent, because its owner has to fetch what it missed.
    if (categorizeReason(reason) !== "auth-required" || subscription.authenticated || !subscription.cancelTimeout) {
      this.#end(id, { cause: "refused", reason });
      return;
    }
    stopTimeout(subscription);
    subscription.authenticated = true;
    this.#auth.require((result) => {
      if (result.status !== "accepted") this.#end(id, { cause: "refused", reason: result.reason });
      else if (this.#all.has(id)) this.#send(id, subscription);
    });
  }

  /** Handles a NOTICE about too many subscriptions. It names none, so those that get no answer soon are ended. */
  crowded(reason: string): void {
    for (const [id, subscription] of this.#unanswered()) {
      if (subscription.doubted) continue;
      subscription.doubted = true;
      stopTimeout(subscription);
      this.#awaitProgress(id, subscription, TIMEOUT_WHEN_CROWDED, { cause: "refused", reason });
    }
  }

  #unanswered(): [string, Subscription][] {
    return [...this.#all].filter(([, { cancelTimeout, received }]) => cancelTimeout && received === 0);
  }

  #send(id: string, subscription: Subscription): void {
    subscription.sent = true;
    this.#awaitProgress(id, subscription);
    this.#connection.send(subscription.request);
  }

  #awaitProgress(id: string, subscription: Subscription, timeout = TIMEOUT, end = SILENT): void {
    const { received } = subscription;
    const wasHeld = this.#connection.readBuffer.watch();
    subscription.cancelTimeout = this.#connection.clock.after(timeout, () => {
      if (subscription.received > received) this.#awaitProgress(id, subscription);
      else if (wasHeld()) this.#awaitProgress(id, subscription, timeout, end);
      else this.#end(id, end);
    });
  }

  #end(id: string, end: SubscriptionEnd): void {
    const subscription = this.#all.get(id);
    this.#remove(id);
    subscription?.subscriber.ended(end);
  }

  #remove(id: string): void {
    const subscription = this.#all.get(id);
    if (!subscription) return;
    this.#all.delete(id);
    stopTimeout(subscription);
    if (subscription.sent) this.#connection.send(JSON.stringify(["CLOSE", id]));
  }
}

function stopTimeout(subscription: Subscription): void {
  subscription.cancelTimeout?.();
  subscription.cancelTimeout = undefined;
}
