import type { Rating } from "./rating.js";

const NEUTRAL = 3;

/** The number and the average of a group of ratings. */
export interface RatingSummary {
  /** How many ratings there are. */
  count: number;
  /** Their average score, from 1 to 5. It is undefined if there are none. */
  average?: number;
}

/**
 * A provider's ratings. Anyone can make any number of keys, so strangers' ratings are never mixed with those of the
 * user and the keys that the user follows.
 */
export interface Reputation {
  /** The ratings by the user, and by the keys that the user follows. */
  followed: RatingSummary;
  /** The ratings by everyone else. */
  strangers: RatingSummary;
  /** The latest rating of each author. Followed authors come first, and each group is newest first. */
  ratings: (Rating & { followed: boolean })[];
}

/** Takes one subject's ratings, newest first. Only each author's latest counts, and the subject's own is ignored. */
export function reputationOf(all: readonly Rating[], follows: ReadonlySet<string>): Reputation {
  const latest = new Map<string, Rating>();
  for (const rating of all) {
    if (rating.author !== rating.subject && !latest.has(rating.author)) latest.set(rating.author, rating);
  }
  const ratings = [...latest.values()].map((rating) => ({ ...rating, followed: follows.has(rating.author) }));
  const followed = ratings.filter((rating) => rating.followed);
  const strangers = ratings.filter((rating) => !rating.followed);
  return { followed: summarize(followed), strangers: summarize(strangers), ratings: [...followed, ...strangers] };
}

/** Sorts the best first. Strangers' ratings only break ties, so no number of them outweighs one followed key. */
export function byReputation(a: Reputation, b: Reputation): number {
  return (
    smoothedAverage(b.followed) - smoothedAverage(a.followed) ||
    smoothedAverage(b.strangers) - smoothedAverage(a.strangers)
  );
}

function summarize(ratings: readonly Rating[]): RatingSummary {
  const count = ratings.length;
  return count === 0 ? { count } : { count, average: ratings.reduce((sum, { score }) => sum + score, 0) / count };
}

/**
 * The average with one neutral rating added, so that many good ratings beat a single one, and having none beats a bad
 * one.
 */
function smoothedAverage({ count, average = NEUTRAL }: RatingSummary): number {
  return (average * count + NEUTRAL) / (count + 1);
}
