import type { Filter } from "../../nostr/event.js";
import { FOLLOWS, WRAP } from "../core/kinds.js";

/**
 * Sorts filters into at most four subscriptions, since relays allow few: nostream 10, with 10 filters in each. Gift
 * wraps and follow lists each get their own, because they are read from further back. So do the filters that name only
 * kinds, which a relay is the most likely to refuse.
 */
export function toSubscriptions(filters: readonly Filter[]): Filter[][] {
  const subscriptions = new Map<number | string, Filter[]>();
  for (const filter of filters) {
    const { kinds = [], ...conditions } = filter;
    const breadth = Object.keys(conditions).length > 0 ? "narrow" : "broad";
    const key = [WRAP, FOLLOWS].find((kind) => kinds.includes(kind)) ?? breadth;
    subscriptions.set(key, [...(subscriptions.get(key) ?? []), filter]);
  }
  return [...subscriptions.values()];
}
