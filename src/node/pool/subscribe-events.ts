import { randomUUID } from "node:crypto";
import { type Clock, MINUTE, sleep, toSeconds } from "../../base/clock.js";
import { RecentSet } from "../../base/recent-set.js";
import type { Filter } from "../../nostr/event.js";
import type { Connector } from "../../rpc/connector.js";
import { METADATA } from "../../rpc/metadata.js";
import { hasRpcCode } from "../../rpc/rpc-error.js";
import { retryPoolCall } from "./retry-pool-call.js";
import { parseSeenEvent, type SeenEvent } from "./seen-event.js";

const PAGE = 500;
/** The pause after an empty answer, since `getEvents` is not a long poll. */
const PAUSE = 250;
/** After the pool has lost a subscription, the new one starts this long before the last complete read. */
const OVERLAP = MINUTE;
/** The most events to fetch from each relay to fill that gap. */
const MISSED_EVENTS = 1000;

/** Yields the matching events on the pool's relays until the signal aborts. It resubscribes if the pool restarts. */
export async function* subscribeToPoolEvents(
  connector: Connector,
  filters: readonly Filter[],
  clock: Clock,
  signal: AbortSignal,
): AsyncGenerator<SeenEvent> {
  const groupId = randomUUID();
  const startedAt = clock.now();
  const seen = new RecentSet(10_000);
  let subscriptionId: string | undefined;

  /** The time of the last read that left nothing unread. */
  let drainedAt: number | undefined;

  function resumed(filter: Filter): Filter {
    if (drainedAt === undefined) return filter;
    const since = Math.max(filter.since ?? 0, toSeconds(Math.max(startedAt, drainedAt - OVERLAP)));
    return { ...filter, since, limit: MISSED_EVENTS };
  }

  async function read(): Promise<string[]> {
    if (!subscriptionId) {
      const request = { groupId, filters: filters.map((filter) => JSON.stringify(resumed(filter))) };
      subscriptionId = (await connector.subscribeToEvents(request, { signal, metadata: { [METADATA.ownNode]: "1" } }))
        .subscriptionId;
    }
    try {
      const { events } = await connector.getEvents({ groupId, subscriptionId, limit: PAGE }, { signal });
      if (events.length < PAGE) drainedAt = clock.now();
      return events;
    } catch (error) {
      if (!hasRpcCode(error, "NOT_FOUND")) throw error;
      subscriptionId = undefined;
      return [];
    }
  }

  try {
    for (;;) {
      const page = await retryPoolCall(read, clock, signal);
      for (const event of page.map(parseSeenEvent)) {
        if (seen.has(event.id)) continue;
        seen.add(event.id);
        yield event;
      }
      if (page.length === 0) await sleep(clock, PAUSE, signal);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    // A failure is harmless, because the pool also drops a subscription that nobody reads.
    if (subscriptionId) connector.unsubscribeFromEvents({ groupId, subscriptionId }, {}).catch(() => {});
  }
}
