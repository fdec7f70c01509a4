import { toSeconds } from "../base/clock.js";
import { TIMING } from "../base/limits.js";
import { type FileLink, linkFrom, parseLink } from "../files/link.js";
import { type EventTemplate, type Tag, tagValue, tagValues } from "../nostr/event.js";
import type { Job } from "./job.js";

/** The kind of the event that lists a key's Blossom servers (BUD-03). */
export const SERVER_LIST = 10_063;
// strfry, the most common relay, refuses larger events and longer values in single-letter tags.
export const RELAY_EVENT_BYTES = 65_536;
export const RELAY_TAG_BYTES = 1024;
/** Room for an event's id, key and signature, and for the tags that every request or result has. */
const ENVELOPE_BYTES = 3072;
/** Marks an encrypted result whose content is a link. An `imeta` tag would tell everyone about the file. */
const ENCRYPTED_FILE = "encrypted-file";

/** Where a provider takes uploads. */
export interface UploadTargets {
  servers: string[];
  maxBytes?: number;
  /** Whether it restores uploaded texts. Anyone may list Blossom servers, so the list alone does not show that. */
  restoresTexts: boolean;
}

export function serverListEvent(servers: readonly string[], maxBytes: number, now: number): EventTemplate {
  const tags = [
    ...servers.map((url) => ["server", url]),
    ["max-size", String(maxBytes)],
    ["restores", "text"],
    ["expiration", String(toSeconds(now + TIMING.absence))],
  ];
  return { kind: SERVER_LIST, created_at: toSeconds(now), tags, content: "" };
}

export function parseServerList(tags: readonly Tag[]): UploadTargets {
  return {
    servers: tagValues(tags, "server").filter((url) => /^https?:/i.test(url) && URL.canParse(url)),
    maxBytes: Number(tagValue(tags, "max-size")) || undefined,
    restoresTexts: tagValue(tags, "restores") === "text",
  };
}

/** Returns whether an event with this text in it stays within a relay's limit. It errs on the side of "no". */
export function fitsEvent(text: string, encrypted: boolean, eventBytes = RELAY_EVENT_BYTES): boolean {
  const room = eventBytes - ENVELOPE_BYTES;
  // No character takes more than six bytes, which settles it for short texts without encoding them.
  if (text.length * 6 <= room) return true;
  if (text.length > room) return false;
  const bytes = new TextEncoder().encode(encrypted ? text : JSON.stringify(text)).length;
  // NIP-44 pads a text by up to a quarter, and base64 adds a third.
  return (encrypted ? (bytes * 5) / 3 : bytes) <= room;
}

/** Returns the content and the tags of a result that is a file. An encrypted result's content keeps the whole link. */
export function fileResult(link: string, encrypted: boolean): { content: string; tags: Tag[] } {
  const file = encrypted ? undefined : parseLink(link);
  if (!file) return { content: link, tags: encrypted ? [[ENCRYPTED_FILE, "true"]] : [] };
  const { url, type: m, sha256: x, size, name, as } = file;
  const fields = Object.entries({ url, m, x, size, name, as }).filter(([, value]) => value !== undefined);
  return { content: url, tags: [["imeta", ...fields.map((field) => field.join(" "))]] };
}

/** Returns those of a result's tags that `fileOfResult` reads. */
export function fileTags(tags: readonly Tag[]): Tag[] {
  return tags.filter(([name]) => name === "imeta" || name === ENCRYPTED_FILE);
}

/** Returns the file that a result is, or `undefined` if it is a text. `content` must be decrypted. */
export function fileOfResult(tags: readonly Tag[], content: string): FileLink | undefined {
  if (tagValue(tags, ENCRYPTED_FILE)) return parseLink(content);
  const imeta = tags.find((tag) => tag[0] === "imeta" && tag.includes(`url ${content}`));
  if (!imeta || !parseLink(content)) return undefined;
  return linkFrom(content, (name) => imeta.find((field) => field.startsWith(`${name} `))?.slice(name.length + 1));
}

/** A value of a request that names an uploaded file or text. */
export interface UploadedValue {
  link: FileLink;
  /** Puts the text in the link's place in the job. Only for a link that stands for a text. */
  restore?(text: string): void;
}

/** Returns the values of a job that are links with a hash, inputs before params. */
export function uploadsOf({ input, param }: Job): UploadedValue[] {
  const uploads: UploadedValue[] = [];
  for (const one of input) {
    const link = one.type === "url" ? hashedLink(one.data) : undefined;
    if (!link) continue;
    // A runner trusts that the pool has fetched and verified an `event` or `job` input, so a text cannot pose as one.
    const type = link.as === "event" || link.as === "job" ? "text" : link.as;
    uploads.push({ link, restore: type ? (data) => Object.assign(one, { data, type }) : undefined });
  }
  for (const { value } of param) {
    for (let at = 0; at < value.length; at++) {
      const link = hashedLink(value[at] ?? "");
      if (link) uploads.push({ link, restore: link.as === "param" ? (text) => value.splice(at, 1, text) : undefined });
    }
  }
  return uploads;
}

export function hashedLink(text: string): FileLink | undefined {
  const link = text.startsWith("http") ? parseLink(text) : undefined;
  return link?.sha256 ? link : undefined;
}
