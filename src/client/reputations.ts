import { inBatches } from "../base/batches.js";
import { FOLLOWS } from "../nip90/kinds.js";
import { parseRatings, type Rating, ratingsOn } from "../nip90/rating.js";
import { type Reputation, reputationOf } from "../nip90/reputation.js";
import { type Filter, isHex32, type NostrEvent, newestFirst, tagValues } from "../nostr/event.js";

/** Relays refuse a filter that is too long. */
const KEYS_PER_FILTER = 250;

/** Fetches the subjects' ratings. Returns a function that computes a subject's reputation as the viewer sees it. */
export async function readReputations(
  query: (filter: Filter) => Promise<NostrEvent[]>,
  subjects: readonly string[],
  viewer: string,
): Promise<(subject: string) => Reputation> {
  const lists = await query({ kinds: [FOLLOWS], authors: [viewer] });
  const [list] = lists.sort(newestFirst);
  const follows = new Set([viewer, ...tagValues(list?.tags ?? [], "p").filter(isHex32)]);
  const events: NostrEvent[][] = [];
  for (const filter of batches(new Set(subjects)).map(ratingsOn)) {
    // Ratings by followed keys get their own queries, or a flood from strangers could push them out of the answer.
    const filters = [filter, ...batches(follows).map((authors) => ({ ...filter, authors }))];
    events.push(...(await Promise.all(filters.map((one) => query(one)))));
  }
  const ratings = new Map<string, Rating[]>(subjects.map((subject) => [subject, []]));
  for (const rating of parseRatings(events.flat())) ratings.get(rating.subject)?.push(rating);
  return (subject) => reputationOf(ratings.get(subject) ?? [], follows);
}

/** Splits keys into lists that each fit a filter. */
export function batches(keys: ReadonlySet<string>): string[][] {
  return inBatches(keys, KEYS_PER_FILTER);
}
