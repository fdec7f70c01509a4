import type { EventTemplate, Tag, UnsignedEvent } from "./event.js";

// A pool needs an event's JSON for its id, for its size, for the database and for each relay. The functions here let
// those share the work.

/** Not a WeakMap, whose values V8 keeps until a full collection. Being on the tags, it passes to an event's copies. */
const BODY = Symbol("body");

/** For a smaller event, remembering its JSON costs more than making it again. */
const MIN_CACHED_LENGTH = 2048;

/** More than the id, key, signature, kind and date take. */
const OTHER_FIELDS_BYTES = 512;

interface Body {
  content: string;
  tagsJson: string;
  contentJson: string;
}

/** The number of characters in an event's tags and content. Its JSON is longer. */
export function textLength({ tags, content }: Pick<EventTemplate, "tags" | "content">): number {
  let length = content.length;
  for (const tag of tags) for (const value of tag) length += value.length;
  return length;
}

/** Remembers the JSON of a large event's tags and content, and returns the event. Its tags must never be changed afterwards. */
export function cacheJson<Event extends EventTemplate>(event: Event): Event {
  if (cachedBody(event) || textLength(event) < MIN_CACHED_LENGTH) return event;
  const { tags, content } = event;
  const value: Body = { content, tagsJson: JSON.stringify(tags), contentJson: JSON.stringify(content) };
  Reflect.defineProperty(tags, BODY, { value, configurable: true });
  return event;
}

/** Returns what `JSON.stringify` would. */
export function eventJson(event: EventTemplate): string {
  const body = cachedBody(event);
  if (!body) return JSON.stringify(event);
  let fields = "";
  for (const [name, value] of Object.entries(event)) {
    const json = name === "tags" ? body.tagsJson : name === "content" ? body.contentJson : JSON.stringify(value);
    if (json) fields += `${fields && ","}"${name}":${json}`;
  }
  return `{${fields}}`;
}

/** Returns whether an event's JSON has at most so many bytes. A small event's is not made to find that out. */
export function fitsInBytes(event: EventTemplate, bytes: number): boolean {
  const length = textLength(event);
  if (length > bytes) return false;
  // A character takes six bytes at most, and so do the quotes, commas and brackets of a tag or of one of its values.
  const parts = event.tags.reduce((sum, tag) => sum + tag.length + 1, 0);
  return 6 * (length + parts) + OTHER_FIELDS_BYTES <= bytes || Buffer.byteLength(eventJson(cacheJson(event))) <= bytes;
}

/** Returns the text whose hash is the event's id (NIP-01). */
export function idPreimage(event: UnsignedEvent): string {
  const { pubkey, created_at, kind, tags, content } = event;
  const body = cachedBody(event);
  if (!body) return JSON.stringify([0, pubkey, created_at, kind, tags, content]);
  return `[0,${JSON.stringify(pubkey)},${created_at},${kind},${body.tagsJson},${body.contentJson}]`;
}

function cachedBody({ tags, content }: EventTemplate): Body | undefined {
  const body = (tags as Tag[] & { [BODY]?: Body })[BODY];
  return body?.content === content ? body : undefined;
}
