import { HOUR } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { tooLarge } from "../../base/limits.js";
import { RateLimiter } from "../../base/rate-limiter.js";
import { toEvent } from "../../nostr/event.js";
import type { Outbox } from "../../outbox/outbox.js";
import type { CallName, ConnectorHandlers } from "../../rpc/connector.js";
import { METADATA } from "../../rpc/metadata.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { parseEventFilter, parseJsonObject } from "./event-filter.js";
import { EventSubscriptions, type EventSubscriptionsDeps } from "./event-subscriptions.js";

const MAX_GROUP_LENGTH = 256;

export interface EventHandlerDeps extends EventSubscriptionsDeps {
  outbox: Outbox;
  urls: readonly string[];
}

/** The calls with which a node publishes and subscribes to arbitrary events on the pool's relays. */
export function eventHandlers(
  deps: EventHandlerDeps,
): Pick<ConnectorHandlers, Extract<CallName, `${string}Event${"" | "s"}`>> {
  const { store, outbox, urls, clock, limits, verify } = deps;
  const subscriptions = new EventSubscriptions(deps);
  const sends = new RateLimiter(clock, limits.eventsPerNodeMinute);

  return {
    async sendSignedEvent({ groupId, event: text }, { node }) {
      const bytes = Buffer.byteLength(text);
      if (bytes > limits.requestBytes) {
        throw new RpcError("RESOURCE_EXHAUSTED", tooLarge("event", bytes, limits.requestBytes));
      }
      if (!sends.spend(node)) {
        throw new RpcError("RESOURCE_EXHAUSTED", `A node may send ${limits.eventsPerNodeMinute} events a minute.`);
      }
      const event = toEvent(parseJsonObject(text, "event"));
      if (!event)
        throw new SetupError("The event needs an id, pubkey, created_at, kind, tags, content and sig (NIP-01).");
      if (!verify(event)) throw new SetupError("The event's id or signature is wrong.");
      await store.write((tx) =>
        outbox.enqueue(tx, [{ events: [event], destinations: urls, priority: "progress", ttl: HOUR }]),
      );
      return { groupId, success: true };
    },

    async subscribeToEvents({ groupId, filters }, { node, metadata }) {
      if (groupId.length > MAX_GROUP_LENGTH) throw new SetupError(`A groupId may have ${MAX_GROUP_LENGTH} characters.`);
      if (filters.length === 0 || filters.length > limits.filtersPerSubscription) {
        throw new SetupError(
          `A subscription takes 1 to ${limits.filtersPerSubscription} filters, not ${filters.length}.`,
        );
      }
      const options = {
        needsStored: metadata(METADATA.stored) !== undefined,
        ownNode: metadata(METADATA.ownNode) !== undefined,
      };
      return {
        groupId,
        subscriptionId: await subscriptions.open(node, groupId, filters.map(parseEventFilter), options),
      };
    },

    async getEvents({ groupId, subscriptionId, limit }, { node }) {
      const events = subscriptions.read(node, groupId, subscriptionId, limit);
      return { groupId, subscriptionId, count: events.length, events };
    },

    async unsubscribeFromEvents({ groupId, subscriptionId }, { node }) {
      return { success: subscriptions.close(node, groupId, subscriptionId) };
    },
  };
}
