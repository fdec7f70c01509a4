import { SECOND } from "../base/clock.js";
import { expirationOf, isTags, type NostrEvent, type Tag, tagValue, tagValues } from "../nostr/event.js";
import type { Amount, Job, JobInput } from "./job.js";

/** A request event and the job that it asks for. */
export interface ParsedRequest {
  event: NostrEvent;
  job: Job;
  /**
   * True if the request is marked as encrypted, but did not decrypt to a list of tags. `job` then has only its clear
   * tags.
   */
  unreadable: boolean;
  /** The request's own expiration, if that is later than the job's. For a request that has none, it is far off. */
  mayRunUntil?: number;
}

/** The provider's key, as far as parsing a request needs it. */
export interface RequestRecipient {
  pubkey: string;
  decrypt(peer: string, ciphertext: string): string;
}

/** Clients send the `encrypted` tag both bare and with various values, so only its presence counts. */
export function isEncrypted(event: { tags: Tag[] }): boolean {
  return event.tags.some(([name]) => name === "encrypted");
}

/** Returns the providers that a request names. If there are none, anyone may answer. */
export function addresseesOf(event: NostrEvent): string[] {
  return tagValues(event.tags, "p").map((pubkey) => pubkey.toLowerCase());
}

/** Whether the request names this provider, or names nobody and is in clear. */
export function mayAnswer(event: NostrEvent, provider: string): boolean {
  const addressees = addresseesOf(event);
  return addressees.includes(provider) || (addressees.length === 0 && !isEncrypted(event));
}

/**
 * Parses any event as a request. It is lenient, because real clients send short, empty and repeated tags. The job
 * expires at `deadline` at the latest.
 */
export function parseRequest(event: NostrEvent, recipient: RequestRecipient, deadline: number): ParsedRequest {
  const encrypted = isEncrypted(event);
  const decrypted = encrypted ? decryptTags(event, recipient) : [];
  const tags = decrypted?.length ? [...decrypted, ...event.tags] : event.tags;
  const param = tags.flatMap(([name, key, ...value]) => (name === "param" && key ? [{ key, value }] : []));
  const inputs = tags.flatMap((tag) => (tag[0] === "i" && tag.length > 1 ? [parseInput(tag)] : []));
  const expiration = Math.min((expirationOf(tags) ?? Number.POSITIVE_INFINITY) * SECOND, Number.MAX_SAFE_INTEGER);
  const job: Job = {
    id: event.id,
    kind: event.kind,
    runOn: runOnOf(tags) ?? "generic",
    description: tagValue(tags, "about") ?? paramValue(tags, "description") ?? "",
    customerPublicKey: event.pubkey,
    provider: recipient.pubkey,
    addressed: addresseesOf(event).includes(recipient.pubkey),
    timestamp: Math.max(0, event.created_at * SECOND),
    expiration: Math.min(deadline, expiration),
    input: inputs.sort((a, b) => Number(b.marker === "main") - Number(a.marker === "main")),
    param,
    outputFormat: tagValue(tags, "output") ?? "",
    relays: [...new Set(tags.flatMap(([name, ...urls]) => (name === "relays" ? urls.filter(Boolean) : [])))],
    encrypted,
    bid: parseBid(tags),
  };
  return {
    event,
    job,
    unreadable: decrypted === undefined,
    mayRunUntil: expiration > deadline ? expiration : undefined,
  };
}

export function runOnOf(tags: Tag[]): string | undefined {
  return paramValue(tags, "run-on");
}

function paramValue(tags: Tag[], key: string): string | undefined {
  return tags.find((tag) => tag[0] === "param" && tag[1] === key && tag[2])?.[2];
}

function decryptTags(event: NostrEvent, recipient: RequestRecipient): Tag[] | undefined {
  try {
    const tags: unknown = JSON.parse(recipient.decrypt(event.pubkey, event.content));
    return isTags(tags) ? tags : undefined;
  } catch {
    return undefined;
  }
}

function parseInput([, data = "", type, source, marker = ""]: Tag): JobInput {
  if ((type === "event" || type === "job") && data) return { data: "", type, marker, ref: data.toLowerCase(), source };
  return { data, type: type || "text", marker };
}

function parseBid(tags: Tag[]): Amount | undefined {
  const [, text, currency, protocol] = tags.find(([name, value]) => name === "bid" && value) ?? [];
  const amount = Number(text);
  if (!Number.isSafeInteger(amount) || amount < 0) return undefined;
  return { amount, currency: currency || "bitcoin", protocol: protocol || "lightning" };
}
