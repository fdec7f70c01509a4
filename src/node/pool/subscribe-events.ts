import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { type Clock, MINUTE, sleep, toSeconds } from "../../base/clock.js";
import type { Filter, NostrEvent } from "../../nostr/event.js";
import type { Connector } from "../../rpc/connector.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { retryPoolCall } from "./retry-pool-call.js";

const PAGE = 500;
/** `getEvents` answers at once, so an empty answer is followed by this pause. */
const PAUSE = 250;
/** A new subscription makes up for the time without one: from this long before the last read, up to so many events. */
const OVERLAP = MINUTE;
const MISSED_EVENTS = 1000;

/** The events on the pool's relays that pass the filters, until the signal aborts. It outlasts a restart of the pool. */
export async function* subscribeToPoolEvents(
  connector: Connector,
  filters: readonly Filter[],
  clock: Clock,
  signal: AbortSignal,
): AsyncGenerator<NostrEvent> {
  const groupId = randomUUID();
  const startedAt = clock.now();
  const seen = new LRUCache<string, true>({ max: 10_000 });
  let subscriptionId: string | undefined;

  /** When a read last left nothing unread. */
  let drainedAt: number | undefined;

  function resumed(filter: Filter): Filter {
    if (drainedAt === undefined) return filter;
    const since = Math.max(filter.since ?? 0, toSeconds(Math.max(startedAt, drainedAt - OVERLAP)));
    return { ...filter, since, limit: MISSED_EVENTS };
  }

  async function read(): Promise<string[]> {
    if (!subscriptionId) {
      const request = { groupId, filters: filters.map((filter) => JSON.stringify(resumed(filter))) };
      subscriptionId = (await connector.subscribeToEvents(request, { signal })).subscriptionId;
    }
    try {
      const { events } = await connector.getEvents({ groupId, subscriptionId, limit: PAGE }, { signal });
      if (events.length < PAGE) drainedAt = clock.now();
      return events;
    } catch (error) {
      if (!(error instanceof RpcError) || error.code !== "NOT_FOUND") throw error;
      subscriptionId = undefined;
      return [];
    }
  }

  try {
    for (;;) {
      const page = await retryPoolCall(read, clock, signal);
      for (const event of page.map((text): NostrEvent => JSON.parse(text))) {
        if (seen.has(event.id)) continue;
        seen.set(event.id, true);
        yield event;
      }
      if (page.length === 0) await sleep(clock, PAUSE, signal);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    // A pool also drops a subscription that is left unread.
    if (subscriptionId) connector.unsubscribeFromEvents({ groupId, subscriptionId }, {}).catch(() => {});
  }
}
