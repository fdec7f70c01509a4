import type { NostrEvent } from "../../nostr/event.js";

/** An event that a node has read from its pool's relays. */
export interface SeenEvent extends NostrEvent {
  /**
   * The URL of a relay that has the event, for use as a relay hint. Another project's pool does not say. The field is
   * not enumerable, so a copy of the event, or its JSON, is a plain event.
   */
  readonly relay?: string;
}

/** Parses an event as `getEvents` returns it. */
export function parseSeenEvent(text: string): SeenEvent {
  return Object.defineProperty(JSON.parse(text), "relay", { enumerable: false });
}
