import { getEventHash } from "nostr-tools/pure";
import { SECOND } from "../base/clock.js";
import { fieldsOf, isRecord, parseJson } from "../base/json.js";
import { expirationOf, isHex32, type NostrEvent, newestFirst, tagValue, tagValues } from "../nostr/event.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import type { ActionTemplate } from "../template/template.js";
import type { NodeProfile } from "./announcement.js";
import { ANNOUNCEMENT, isRequestKind } from "./kinds.js";
import { READABLE_SCHEMES } from "./service.js";

/**
 * An action as a provider announced it. Only its shape is checked here. The template and sockets are checked when it is
 * called.
 */
export interface ListedAction extends ActionTemplate {
  /** The action's metadata. If it was announced without an `id`, one is derived from its content. */
  readonly meta: ActionTemplate["meta"] & { readonly id: string };
}

/** A `param` that a plain provider takes, from the `nip90Params` of its announcement. */
export interface ListedParam {
  /** The param's key. */
  name: string;
  /** Whether a request must have it. */
  required: boolean;
  /** The values to choose from. It is empty if any may be given. */
  values: string[];
  /** What it does, or an empty string. */
  description: string;
}

/** A provider's announcement: one node of a pool, or a plain NIP-89 provider, which has no actions. */
export interface Listing extends NodeProfile {
  /** `pool`, a dot, and the announcement's `d` tag. */
  id: string;
  /** The public key that answers its jobs. */
  pool: string;
  /** The request kinds that it takes. */
  kinds: number[];
  /** The actions that it offers. */
  actions: ListedAction[];
  /** When it was announced, in milliseconds since the Unix epoch. */
  timestamp: number;
  /** The encryption schemes that it announces, best first. */
  encryption?: EncryptionScheme[];
  /** A plain provider's price in millisats, or `flexible` if that depends on the request. Actions have their own. */
  price?: number | "flexible";
  /** The params that a plain provider takes. */
  params?: ListedParam[];
  /** Its Lightning address, for zaps. */
  lud16?: string;
  /** For a runner that is listed under a key of its own, the public key of the pool that it says it belongs to. */
  host?: string;
  /** Whether it is running, or `unknown` if it has no heartbeat. `Client.discover` always sets this. */
  status?: "online" | "offline" | "unknown";
}

/**
 * Returns the listings that have not expired, newest first. Only each node's latest announcement counts. The events
 * must be verified.
 */
export function currentListings(events: readonly NostrEvent[], now: number): Listing[] {
  const latest = new Map<string, NostrEvent>();
  for (const event of events.toSorted(newestFirst)) {
    if (event.kind === ANNOUNCEMENT && !latest.has(idOf(event))) latest.set(idOf(event), event);
  }
  return [...latest.values()]
    .filter(({ tags }) => (expirationOf(tags) ?? Number.POSITIVE_INFINITY) * SECOND > now)
    .flatMap((event) => parseListing(event) ?? []);
}

/**
 * Returns undefined for an event that offers no job: most events of kind 31990 announce apps. Malformed actions are
 * skipped.
 */
export function parseListing(event: NostrEvent): Listing | undefined {
  if (event.kind !== ANNOUNCEMENT) return undefined;
  const profile = recordOf(event.content) ?? {};
  const actions = Array.isArray(profile.actions) ? profile.actions.flatMap((one) => parseAction(one, event) ?? []) : [];
  const named = [...tagValues(event.tags, "k"), ...actions.map(({ meta }) => textOf(meta.kind))];
  const kinds = [...new Set(named.map(Number).filter(isRequestKind))];
  if (kinds.length === 0 && actions.length === 0) return undefined;
  return {
    id: idOf(event),
    name: textOf(profile.name) || textOf(profile.display_name),
    picture: textOf(profile.picture) || textOf(profile.image),
    description: textOf(profile.description) || textOf(profile.about),
    actions,
    pool: event.pubkey,
    kinds,
    timestamp: event.created_at * SECOND,
    encryption: encryptionOf(profile),
    price: actions.length === 0 ? priceOf(profile.amount) : undefined,
    params: isRecord(profile.nip90Params) ? Object.entries(profile.nip90Params).map(parseParam) : undefined,
    lud16: textOf(profile.lud16) || undefined,
    host: isHex32(profile.pool) ? profile.pool : undefined,
    status: tagValue(event.tags, "status") === "offline" ? "offline" : undefined,
  };
}

/** Other providers only say whether they can decrypt, which means NIP-04, the scheme that NIP-90 specifies. */
function encryptionOf({
  encryption,
  encryptionSupported,
  supportsEncryption,
}: Record<string, unknown>): Listing["encryption"] {
  if (Array.isArray(encryption)) return READABLE_SCHEMES.filter((scheme) => encryption.includes(scheme));
  return encryptionSupported === true || supportsEncryption === true ? ["nip04"] : undefined;
}

/** An announcement's `amount` is in sats. */
function priceOf(amount: unknown): Listing["price"] {
  const text = textOf(amount).trim().toLowerCase();
  if (text === "free") return 0;
  if (text === "flexible") return text;
  return /^\d{1,12}$/.test(text) ? Number(text) * 1000 : undefined;
}

function parseParam([name, value]: [string, unknown]): ListedParam {
  const { required, values, description } = fieldsOf(value);
  const choices = Array.isArray(values) ? values.map(textOf).filter(Boolean) : [];
  return { name, required: required === true, values: choices, description: textOf(description) };
}

function idOf({ pubkey, tags }: NostrEvent): string {
  return `${pubkey}.${tagValue(tags, "d") ?? ""}`;
}

function parseAction(value: unknown, { pubkey }: NostrEvent): ListedAction | undefined {
  if (!isRecord(value) || typeof value.template !== "string") return undefined;
  const { template } = value;
  const meta = recordOf(value.meta ?? {});
  const sockets = recordOf(value.sockets ?? {});
  if (!meta || !sockets) return undefined;
  try {
    const content = JSON.stringify([template, sockets, meta]);
    const id = textOf(meta.id) || getEventHash({ pubkey, created_at: 0, kind: ANNOUNCEMENT, tags: [], content });
    return { template, sockets, meta: { ...meta, id } };
  } catch {
    return undefined; // JSON.stringify throws on a value that is nested too deeply.
  }
}

/** Accepts an object, or the JSON text of one. */
function recordOf(value: unknown): Record<string, unknown> | undefined {
  const parsed = typeof value === "string" ? parseJson(value) : value;
  return isRecord(parsed) ? parsed : undefined;
}

function textOf(value: unknown): string {
  return typeof value === "string" || typeof value === "number" ? String(value) : "";
}
