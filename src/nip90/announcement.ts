import { toSeconds } from "../base/clock.js";
import { TIMING } from "../base/limits.js";
import type { EventTemplate, Filter } from "../nostr/event.js";
import type { ActionTemplate } from "../template/template.js";
import { ANNOUNCEMENT, isRequestKind } from "./kinds.js";
import { READABLE_SCHEMES, serviceOf } from "./service.js";

/** How a node presents itself. */
export interface NodeProfile {
  /** The name to show. */
  name: string;
  /** What the node does. */
  description: string;
  /** The URL of its picture, or an empty string. */
  picture: string;
}

/**
 * Builds the NIP-89 announcement of one node of a pool. The description is repeated as `about`, which other clients
 * show.
 *
 * Other clients list every announcement that has a `k` tag of their kind. A listed runner has an announcement of its
 * own, so here its kind goes in a `K` tag instead: the node would otherwise appear as one more feed.
 *
 * A node that has stopped is announced with the `status` `offline`. Its actions stay listed, since jobs for it wait.
 */
export function announcementEvent(
  node: string,
  profile: NodeProfile,
  actions: ActionTemplate[],
  now: number,
  status?: "offline",
): EventTemplate {
  const kinds = new Set(actions.map(({ meta }) => Number(meta.kind)).filter(isRequestKind));
  const unlisted = new Set(actions.filter((action) => !serviceOf(action)).map(({ meta }) => Number(meta.kind)));
  return {
    kind: ANNOUNCEMENT,
    created_at: toSeconds(now),
    tags: [
      ["d", node],
      ...[...kinds].map((kind) => [unlisted.has(kind) ? "k" : "K", String(kind)]),
      ...(status ? [["status", status]] : []),
      ["expiration", String(toSeconds(now + TIMING.absence))],
    ],
    content: JSON.stringify({ ...profile, about: profile.description, encryption: READABLE_SCHEMES, actions }),
  };
}

/** Returns the filters that together find the announcements which a filter asks for, by either tag for a kind. */
export function announcementFilters(filter: Filter): Filter[] {
  const { "#k": kinds, ...rest } = filter;
  return kinds ? [filter, { ...rest, "#K": kinds }] : [filter];
}
