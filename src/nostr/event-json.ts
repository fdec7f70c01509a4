import type { EventTemplate, Tag, UnsignedEvent } from "./event.js";

// A large event is turned into JSON for its id, for its size, for the database and for each relay. The functions here
// let those share the work.

/** For a smaller event, remembering its JSON costs more than making it again. */
const MIN_CACHED_LENGTH = 2048;

interface Body {
  content: string;
  tagsJson: string;
  contentJson: string;
}

/** Keyed by the tags, so that an event's copies share an entry. */
const bodies = new WeakMap<Tag[], Body>();

/** The number of characters in an event's tags and content. Its JSON is longer. */
export function textLength({ tags, content }: Pick<EventTemplate, "tags" | "content">): number {
  let length = content.length;
  for (const tag of tags) for (const value of tag) length += value.length;
  return length;
}

/** Remembers the JSON of a large event's tags and content. It freezes the tags, so that the JSON stays true. */
export function cacheJson(event: EventTemplate): void {
  const { tags, content } = event;
  if (cachedBody(event) || textLength(event) < MIN_CACHED_LENGTH) return;
  for (const tag of Object.freeze(tags)) Object.freeze(tag);
  bodies.set(tags, { content, tagsJson: JSON.stringify(tags), contentJson: JSON.stringify(content) });
}

/** Returns what `JSON.stringify` would. */
export function eventJson(event: EventTemplate): string {
  const body = cachedBody(event);
  if (!body) return JSON.stringify(event);
  const fields = Object.entries(event).flatMap(([name, value]) => {
    const json = name === "tags" ? body.tagsJson : name === "content" ? body.contentJson : JSON.stringify(value);
    return json ? `"${name}":${json}` : [];
  });
  return `{${fields.join()}}`;
}

/** Returns the text whose hash is the event's id (NIP-01). */
export function idPreimage(event: UnsignedEvent): string {
  const { pubkey, created_at, kind, tags, content } = event;
  const body = cachedBody(event);
  if (!body) return JSON.stringify([0, pubkey, created_at, kind, tags, content]);
  return `[0,${JSON.stringify(pubkey)},${created_at},${kind},${body.tagsJson},${body.contentJson}]`;
}

function cachedBody({ tags, content }: EventTemplate): Body | undefined {
  const body = bodies.get(tags);
  return body?.content === content ? body : undefined;
}
