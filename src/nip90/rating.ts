import { type EventTemplate, type Filter, type NostrEvent, newestFirst, tagValues } from "../nostr/event.js";
import { LABEL } from "./kinds.js";

const NAMESPACE = "openagents.rating";

export interface Rating {
  author: string;
  subject: string;
  /** A whole number from 1 to 5. */
  score: number;
  comment: string;
}

/** A NIP-32 label on a key. Its namespace is this project's convention. */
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

/** The ratings among verified events, newest first. One that names several keys or several scores is none. */
export function parseRatings(events: readonly NostrEvent[]): Rating[] {
  return events.toSorted(newestFirst).flatMap(({ kind, pubkey: author, tags, content: comment }) => {
    const [subject, other] = tagValues(tags, "p");
    const scores = tags.flatMap(([name, value, mark]) => (name === "l" && mark === NAMESPACE ? [value] : []));
    if (kind !== LABEL || !subject || other || !/^[1-5]$/.test(scores.join())) return [];
    return [{ author, subject, score: Number(scores[0]), comment }];
  });
}
