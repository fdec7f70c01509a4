import { MIB } from "../base/limits.js";
import type { Filter, NostrEvent } from "../nostr/event.js";
import { BacklogReader } from "./backlog-reader.js";
import type { ReadDeps } from "./live-subscription.js";

const DEFAULT_LIMIT = 1000;
const MAX_MEBIBYTES = 64;

/** The newest stored events that match, up to the filter's `limit`. */
export async function queryRelay(
  filter: Filter,
  { connection, pages, gap }: ReadDeps,
  signal?: AbortSignal,
): Promise<NostrEvent[]> {
  const { limit = DEFAULT_LIMIT } = filter;
  const found: NostrEvent[] = [];
  if (limit <= 0) return found;
  const missing = filter.ids && new Set(filter.ids);
  let length = 0;
  for await (const events of new BacklogReader({ fetch: (page) => pages.fetch(page, signal), gap }).read(filter)) {
    for (const event of events) {
      found.push(event);
      missing?.delete(event.id);
      length += JSON.stringify(event).length;
    }
    if (found.length >= limit || missing?.size === 0) break;
    if (length > MAX_MEBIBYTES * MIB) {
      throw new Error(`${connection.url} answered one query with over ${MAX_MEBIBYTES} MiB. Give it a lower limit.`);
    }
  }
  return found.sort((a, b) => b.created_at - a.created_at).slice(0, limit);
}
