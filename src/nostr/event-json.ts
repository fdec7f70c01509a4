import type { EventTemplate, Tag, UnsignedEvent } from "./event.js";

// A pool needs an event's JSON for its id, for its size, for the database and for each relay. The functions here let
// those share the work.

/** Not a WeakMap, whose values V8 keeps until a full collection. Being on the tags, it passes to an event's copies. */
const BODY = Symbol("body");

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

/** Remembers the JSON of an event's tags and content, and returns the event. Its tags must never be changed afterwards. */
export function cacheJson<Event extends EventTemplate>(event: Event): Event {
  if (cachedBody(event)) return event;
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
