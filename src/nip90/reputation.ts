import type { Rating } from "./rating.js";

const NEUTRAL = 3;

export interface RatingSummary {
  count: number;
  /** There is none while the count is 0. */
  average?: number;
}

/** Keys are free, so what strangers say is never mixed with what the user and the keys that they follow say. */
export interface Reputation {
  followed: RatingSummary;
  strangers: RatingSummary;
  /** One for each author: the followed first, then the newest. */
  ratings: (Rating & { followed: boolean })[];
}

/** Takes one subject's ratings, newest first. Each author's latest counts, and the subject's own not at all. */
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

/** Sorts the best first. Strangers only break ties, so no number of them outweighs one followed key. */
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

/** The average with one neutral rating added, so that many good ratings beat one, and no rating beats a bad one. */
function smoothedAverage({ count, average = NEUTRAL }: RatingSummary): number {
  return (average * count + NEUTRAL) / (count + 1);
}
