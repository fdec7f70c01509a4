import { randomUUID } from "node:crypto";
import { type Clock, toSeconds } from "../../base/clock.js";
import type { Filter, NostrEvent } from "../../nostr/event.js";
import type { Connector } from "../../rpc/connector.js";
import { METADATA } from "../../rpc/metadata.js";
import { RpcError } from "../../rpc/rpc-error.js";
import { retryPoolCall } from "./retry-pool-call.js";

const PAGE = 500;

/** The stored events on the pool's relays that pass a filter, newest first, until the signal aborts. */
export async function* queryPoolEvents(
  connector: Connector,
  filter: Filter,
  clock: Clock,
  signal: AbortSignal,
): AsyncGenerator<NostrEvent> {
  let { until = toSeconds(clock.now()), limit: wanted = Number.POSITIVE_INFINITY } = filter;
  /** The events of the second `until` that have been given. */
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
      // A page may end within a second, so the next starts with that second, unless it filled the page.
      until = oldest < until ? oldest : until - 1;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

/** A pool has no call for a query, but a subscription holds the stored events by the time that it is open. */
async function newest(connector: Connector, filter: Filter, limit: number, signal: AbortSignal): Promise<NostrEvent[]> {
  const groupId = randomUUID();
  const filters = [JSON.stringify({ ...filter, limit })];
  // Silent relays would otherwise look like the end of the events.
  const metadata = { [METADATA.stored]: "1" };
  const { subscriptionId } = await connector.subscribeToEvents({ groupId, filters }, { signal, metadata });
  const found: NostrEvent[] = [];
  try {
    for (;;) {
      const { events } = await connector.getEvents({ groupId, subscriptionId, limit: PAGE }, { signal });
      // Each relay gives its own newest, so only the newest of them all are sure to have no gap.
      if (events.length === 0) return found.sort((a, b) => b.created_at - a.created_at).slice(0, limit);
      found.push(...events.map((text): NostrEvent => JSON.parse(text)));
    }
  } catch (error) {
    const overflowed = error instanceof RpcError && error.code === "RESOURCE_EXHAUSTED";
    if (!overflowed || limit === 1) throw error;
  } finally {
    connector.unsubscribeFromEvents({ groupId, subscriptionId }, {}).catch(() => {});
  }
  return newest(connector, filter, Math.ceil(limit / 4), signal);
}
