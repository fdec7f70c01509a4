import { MINUTE, toSeconds } from "../base/clock.js";
import { toText } from "../base/json.js";
import { TIMING } from "../base/limits.js";
import type { EventTemplate, Tag } from "../nostr/event.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import type { ActionTemplate } from "../template/template.js";
import { ANNOUNCEMENT, DELETION, GENERIC_REQUEST, HEARTBEAT, isRequestKind, PROFILE } from "./kinds.js";

/** The encryption schemes in which a pool reads requests, best first. */
export const READABLE_SCHEMES: readonly EncryptionScheme[] = ["nip44", "nip04"];
export const RELAY_LIST = 10_002;
export const SERVICE_HEARTBEAT_INTERVAL = 5 * MINUTE;
export const SERVICE_HEARTBEAT_TTL = 15 * MINUTE;

/**
 * A runner of a standard NIP-90 kind, as other Nostr clients list it. They tell providers apart only by key, so each
 * service has a key of its own.
 */
export interface ListedService {
  id: string;
  kind: number;
  /** The content of its profile and of its announcement. */
  profile: Record<string, unknown>;
}

/**
 * Returns the action's service, if it is of a standard kind and has an id. The service's key is derived from that id.
 */
export function serviceOf({ meta }: ActionTemplate): ListedService | undefined {
  const { id, kind, name, description, picture, lud16, prices, flexiblePrice } = meta;
  if (typeof id !== "string" || !id || typeof kind !== "number" || !isRequestKind(kind) || kind === GENERIC_REQUEST)
    return undefined;
  const msats = Array.isArray(prices) ? Number(prices[0]?.amount) : 0;
  const profile = {
    name: toText(name),
    about: toText(description ?? ""),
    picture,
    image: picture,
    lud16,
    // Amethyst and Primal read this as sats, unlike every other amount in NIP-90.
    amount: flexiblePrice ? "flexible" : msats > 0 ? String(Math.ceil(msats / 1000)) : "free",
    encryptionSupported: true,
    encryption: READABLE_SCHEMES,
  };
  return { id, kind, profile };
}

/**
 * Builds a service's announcement, profile and relay list. The announcement has no `web` tag, since noStrudel would
 * take the service for an app.
 */
export function listingEvents(
  { id, kind, profile }: ListedService,
  relays: readonly string[],
  now: number,
): EventTemplate[] {
  const content = JSON.stringify(profile);
  return [
    event(ANNOUNCEMENT, now, [["d", id], ["k", String(kind)], expiration(now + TIMING.absence)], content),
    event(PROFILE, now, [], content),
    event(
      RELAY_LIST,
      now,
      relays.map((url) => ["r", url]),
    ),
  ];
}

export function heartbeatEvent(id: string, now: number): EventTemplate {
  return event(HEARTBEAT, now, [["d", id], ["status", "online"], expiration(now + SERVICE_HEARTBEAT_TTL)]);
}

/** Builds the NIP-09 deletion of a service's announcement. */
export function withdrawalEvent(id: string, pubkey: string, now: number): EventTemplate {
  return event(DELETION, now, [
    ["a", `${ANNOUNCEMENT}:${pubkey}:${id}`],
    ["k", String(ANNOUNCEMENT)],
  ]);
}

function expiration(time: number): Tag {
  return ["expiration", String(toSeconds(time))];
}

function event(kind: number, now: number, tags: Tag[], content = ""): EventTemplate {
  return { kind, created_at: toSeconds(now), tags, content };
}
