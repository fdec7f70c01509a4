import { EventDeletion, Reaction, Repost, ShortTextNote } from "nostr-tools/kinds";
import { parse as threadOf } from "nostr-tools/nip10";
import type { NostrEvent, SeenEvent } from "openagents-node";
import { searchTermsOf } from "../search-terms.js";
import { TREND_WINDOW, type Trends } from "./trends.js";

export const FEED_KINDS = [ShortTextNote, EventDeletion, Repost, Reaction];

const STRENGTH = { reaction: 1, reply: 2, repost: 3 };
/**
 * How many seconds an event's date may be ahead of our clock. A later one is ignored, since it would count as new each
 * time that a relay sent it.
 */
const CLOCK_SKEW = 600;
const TERMS_PER_NOTE = 48;
const MAX_TERM_LENGTH = 32;
const LINK = /\b(https?:\/\/|nostr:)\S+/gi;

/** Adds an event to the index: as a note, as a vote for a note, or as a note's deletion. `now` is in seconds. */
export function recordEvent(trends: Trends, event: SeenEvent, now: number): void {
  const { id, kind, pubkey, created_at, content } = event;
  if (created_at < now - TREND_WINDOW || created_at > now + CLOCK_SKEW) return;
  const time = Math.min(created_at, now);
  const targets = valuesOf(event, "e").filter((value) => /^[0-9a-f]{64}$/.test(value));
  const vote = (target: string | undefined, strength: number): void => {
    if (target && targets.includes(target)) trends.vote(target, pubkey, time, strength, now);
  };

  // NIP-25: the last `e` is what is reacted to, and "-" is a dislike.
  if (kind === Reaction && content !== "-") vote(targets.at(-1), STRENGTH.reaction);
  if (kind === Repost) vote(targets[0], STRENGTH.repost);
  if (kind === EventDeletion) for (const target of targets) trends.withdraw(target, pubkey);
  if (kind !== ShortTextNote) return;
  const { root } = threadOf(event);
  if (root) vote(root.id, STRENGTH.reply);
  else trends.add(id, pubkey, time, topicsOf(event), now, event.relay);
}

/** The terms by which a note is found: its hashtags, then its first words. */
function topicsOf(event: NostrEvent): string[] {
  const terms = searchTermsOf([...valuesOf(event, "t"), event.content.slice(0, 2000).replace(LINK, "")].join(" "));
  return [...new Set(terms.filter((term) => term.length <= MAX_TERM_LENGTH))].slice(0, TERMS_PER_NOTE);
}

function valuesOf({ tags }: NostrEvent, name: string): string[] {
  return tags.flatMap(([key, value]) => (key === name && value ? [value] : []));
}
