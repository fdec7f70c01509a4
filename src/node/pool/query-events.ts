import { randomUUID } from "node:crypto";
import { type Clock, toSeconds } from "../../base/clock.js";
import type { Filter } from "../../nostr/event.js";
import type { Connector } from "../../rpc/connector.js";
import { METADATA } from "../../rpc/metadata.js";
import { hasRpcCode } from "../../rpc/rpc-error.js";
import { retryPoolCall } from "./retry-pool-call.js";
import { parseSeenEvent, type SeenEvent } from "./seen-event.js";

const PAGE = 500;

/** Yields the matching events that the pool's relays have stored, newest first. Ends early if the signal aborts. */
export async function* queryPoolEvents(
  connector: Connector,
  filter: Filter,
  clock: Clock,
  signal: AbortSignal,
): AsyncGenerator<SeenEvent> {
  let { until = toSeconds(clock.now()), limit: wanted = Number.POSITIVE_INFINITY } = filter;
  /** The ids of the previous page. Pages overlap by one second, and these must not be yielded twice. */
  let yielded = new Set<string>();
  try {
    while (wanted > 0 && until >= (filter.since ?? 0)) {
      const page = await retryPoolCall(() => newest(connector, { ...filter, until }, PAGE, signal), clock, signal);
      const oldest = page.at(-1)?.created_at;
      if (oldest === undefined) return;
      const fresh = page.filter(({ id }) => !yielded.has(id)).slice(0, wanted);
      yield* fresh;
      wanted -= fresh.length;
      yielded = new Set(page.map(({ id }) => id));
      // A page may end partway through a second, so the next page starts with that second. If that second filled the
      // whole page, move past it.
      until = oldest < until ? oldest : until - 1;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

/**
 * Returns one page. A pool has no query call, so this opens a subscription, reads its stored events and closes it. If
 * the page is too large for the pool to buffer, it tries a smaller one.
 */
async function newest(connector: Connector, filter: Filter, limit: number, signal: AbortSignal): Promise<SeenEvent[]> {
  const groupId = randomUUID();
  const filters = [JSON.stringify({ ...filter, limit })];
  // Have the pool fail the call if no relay answers. Silence would otherwise look like the end of the events.
  const metadata = { [METADATA.stored]: "1", [METADATA.ownNode]: "1" };
  const { subscriptionId } = await connector.subscribeToEvents({ groupId, filters }, { signal, metadata });
  const found: SeenEvent[] = [];
  try {
    for (;;) {
      const { events } = await connector.getEvents({ groupId, subscriptionId, limit: PAGE }, { signal });
      // Each relay returns its own newest events, so only the newest `limit` of them all are sure to have no gaps.
      if (events.length === 0) return found.sort((a, b) => b.created_at - a.created_at).slice(0, limit);
      found.push(...events.map(parseSeenEvent));
    }
  } catch (error) {
    const overflowed = hasRpcCode(error, "RESOURCE_EXHAUSTED");
    if (!overflowed || limit === 1) throw error;
  } finally {
    connector.unsubscribeFromEvents({ groupId, subscriptionId }, {}).catch(() => {});
  }
  return newest(connector, filter, Math.ceil(limit / 4), signal);
}
