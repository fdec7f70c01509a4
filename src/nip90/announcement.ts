import { toSeconds } from "../base/clock.js";
import { TIMING } from "../base/limits.js";
import type { EventTemplate } from "../nostr/event.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import type { ActionTemplate } from "../template/template.js";
import { ANNOUNCEMENT, isRequestKind } from "./kinds.js";

/** The encryption schemes in which a pool reads requests, best first. */
export const READABLE_SCHEMES: readonly EncryptionScheme[] = ["nip44", "nip04"];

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
 */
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
    content: JSON.stringify({ ...profile, about: profile.description, encryption: READABLE_SCHEMES, actions }),
  };
}
