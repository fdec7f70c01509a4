import { toSeconds } from "../base/clock.js";
import { TIMING } from "../base/limits.js";
import type { EventTemplate } from "../nostr/event.js";
import type { ActionTemplate } from "../template/template.js";
import { ANNOUNCEMENT, isRequestKind } from "./kinds.js";

export interface NodeProfile {
  name: string;
  description: string;
  picture: string;
}

/** NIP-89's announcement of one node of a pool. `about` is what ordinary clients show. */
export function announcementEvent(
  node: string,
  profile: NodeProfile,
  actions: ActionTemplate[],
  now: number,
): EventTemplate {
  const kinds = new Set(actions.map(({ meta }) => Number(meta.kind)).filter(isRequestKind));
  return {
    kind: ANNOUNCEMENT,
    created_at: toSeconds(now),
    tags: [
      ["d", node],
      ...[...kinds].map((kind) => ["k", String(kind)]),
      ["expiration", String(toSeconds(now + TIMING.absence))],
    ],
    content: JSON.stringify({ ...profile, about: profile.description, actions }),
  };
}
