import { type EventTemplate, type Filter, type NostrEvent, newestFirst, tagValues } from "../nostr/event.js";
import { LABEL } from "./kinds.js";

const NAMESPACE = "openagents.rating";

/** One key's rating of another. */
export interface Rating {
  /** The public key that gave the rating. */
  author: string;
  /** The public key that is rated. */
  subject: string;
  /** A whole number from 1 to 5. */
  score: number;
  /** The author's comment, or an empty string. */
  comment: string;
}

/** Builds a rating as a NIP-32 label on a key. The namespace is this project's own convention. */
export function ratingEvent({ subject, score, comment }: Omit<Rating, "author">): Omit<EventTemplate, "created_at"> {
  const tags = [
    ["L", NAMESPACE],
    ["l", String(score), NAMESPACE],
    ["p", subject],
  ];
  return { kind: LABEL, tags, content: comment };
}

export function ratingsOn(subjects: string[]): Filter {
  return { kinds: [LABEL], "#L": [NAMESPACE], "#p": subjects };
}

/**
 * Returns the ratings among verified events, newest first. An event that names several keys or several scores is
 * ignored.
 */
export function parseRatings(events: readonly NostrEvent[]): Rating[] {
  return events.toSorted(newestFirst).flatMap(({ kind, pubkey: author, tags, content: comment }) => {
    const [subject, other] = tagValues(tags, "p");
    const scores = tags.flatMap(([name, value, mark]) => (name === "l" && mark === NAMESPACE ? [value] : []));
    if (kind !== LABEL || !subject || other || !/^[1-5]$/.test(scores.join())) return [];
    return [{ author, subject, score: Number(scores[0]), comment }];
  });
}
