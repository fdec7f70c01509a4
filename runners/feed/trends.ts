import { TermIndex } from "./term-index.js";

const HOUR = 3600;
/** In seconds, as events' times are. */
export const TREND_WINDOW = 24 * HOUR;
const HALF_LIFE = 6 * HOUR;
/** What a note weighs by itself, so that the newest fill a feed on relays where few react. */
const BASE_WEIGHT = 0.01;
const VOTES_PER_NOTE = 5;
const MAX_VOTERS = 10_000;
/** How far past its bounds the index grows before it is cut back, which takes a sort. */
const SLACK = 1.1;
/** The share of the notes, the highest, that is kept at hand so that most requests need no pass over all. */
const LEADER_SHARE = 0.02;

interface Entry {
  readonly id: string;
  /** The weights are as of this time. All decay alike, so the order of notes changes only with a vote. */
  readonly since: number;
  weight: number;
  rank: number;
  votes?: Map<number, number>;
  /** Absent while only votes for it have come. `terms` has a space on each side of each term. */
  note?: { author: number; createdAt: number; terms: string };
}

export interface TrendQuery {
  now: number;
  count: number;
  /** A note must have them all. */
  terms: readonly string[];
  except: ReadonlySet<string>;
}

/** Notes by how much attention they are getting. Notes and votes may come in any order, and more than once. */
export class Trends {
  readonly #capacity: number;
  readonly #entries = new Map<string, Entry>();
  readonly #byTerm = new TermIndex<Entry>();
  /** Every note that ranks above the bar is among them. */
  #leaders = new Set<Entry>();
  #leaderThreshold = Number.NEGATIVE_INFINITY;
  #votes = 0;

  /** It keeps so many notes, and five times as many votes. */
  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get size(): number {
    return this.#entries.size;
  }

  add(id: string, pubkey: string, createdAt: number, terms: readonly string[], now: number): void {
    const entry = this.#entry(id, createdAt, now);
    if (entry.note) return;
    const author = shorten(pubkey);
    entry.note = { author, createdAt, terms: ["", ...terms, ""].join(" ") };
    this.#byTerm.add(entry, terms);
    const own = entry.votes?.get(author) ?? 0;
    if (entry.votes?.delete(author)) this.#votes--;
    this.#reweigh(entry, BASE_WEIGHT * growth(entry, createdAt) - own);
  }

  /** Each voter counts once for a note, with their weightiest vote. Its author does not count. */
  vote(id: string, pubkey: string, time: number, strength: number, now: number): void {
    const entry = this.#entry(id, time, now);
    const voter = shorten(pubkey);
    const weight = strength * growth(entry, time);
    const before = entry.votes?.get(voter) ?? 0;
    if (voter === entry.note?.author || weight <= before || entry.votes?.size === MAX_VOTERS) return;
    if (before === 0) this.#votes++;
    entry.votes = (entry.votes ?? new Map()).set(voter, weight);
    this.#reweigh(entry, weight - before);
  }

  /** Only its author can withdraw a note. */
  withdraw(id: string, pubkey: string): void {
    const note = this.#entries.get(id)?.note;
    // It stays, too old to be shown, so that another relay's copy does not bring it back.
    if (note?.author === shorten(pubkey)) note.createdAt = 0;
  }

  /** The ids of the highest notes, in order. The leaders do for a common topic, and a rare one has few candidates. */
  top(selection: TrendQuery): string[] {
    const { now, count, terms } = selection;
    this.#trimLeaders(now);
    const leading = highest(this.#leaders, selection);
    const enough = (leading[count - 1]?.rank ?? Number.NEGATIVE_INFINITY) >= this.#leaderThreshold;
    const found = enough ? leading : highest(this.#byTerm.candidates(terms) ?? this.#entries.values(), selection);
    return found.map(({ id }) => id);
  }

  #trimLeaders(now: number): void {
    const count = Math.ceil(this.#capacity * LEADER_SHARE);
    if (this.#leaders.size <= 2 * count) return;
    const leaders = highest(this.#entries.values(), { now, count, terms: [], except: new Set() });
    this.#leaders = new Set(leaders);
    this.#leaderThreshold = leaders[count - 1]?.rank ?? Number.NEGATIVE_INFINITY;
  }

  #reweigh(entry: Entry, change: number): void {
    entry.weight += change;
    entry.rank = Math.log2(entry.weight) + entry.since / HALF_LIFE;
    if (entry.rank > this.#leaderThreshold) this.#leaders.add(entry);
  }

  #entry(id: string, since: number, now: number): Entry {
    if (this.size > SLACK * this.#capacity || this.#votes > SLACK * VOTES_PER_NOTE * this.#capacity) this.#prune(now);
    const entry = this.#entries.get(id) ?? { id, since, weight: 0, rank: Number.NEGATIVE_INFINITY };
    this.#entries.set(id, entry);
    return entry;
  }

  /** Drops what has left the window, and then the lowest, those first whose note has not been seen. */
  #prune(now: number): void {
    const ranked = [...this.#entries.values()].sort((a, b) => Number(!a.note) - Number(!b.note) || byRank(a, b));
    let kept = 0;
    this.#votes = 0;
    for (const entry of ranked) {
      const votes = this.#votes + (entry.votes?.size ?? 0);
      const current = (entry.note?.createdAt ?? entry.since) >= now - TREND_WINDOW;
      if (current && kept < this.#capacity && votes <= VOTES_PER_NOTE * this.#capacity) {
        kept++;
        this.#votes = votes;
      } else {
        this.#entries.delete(entry.id);
        this.#leaders.delete(entry);
        entry.note = undefined;
      }
    }
    this.#byTerm.keep(({ note }) => note !== undefined);
  }
}

function growth({ since }: Entry, time: number): number {
  return 2 ** ((time - since) / HALF_LIFE);
}

/** One pass, which looks closely only at a note that is high enough. */
function highest(entries: Iterable<Entry>, { now, count, terms, except }: TrendQuery): Entry[] {
  const needles = terms.map((term) => ` ${term} `);
  let best: Entry[] = [];
  let floor = Number.NEGATIVE_INFINITY;
  for (const entry of entries) {
    const { id, rank, note } = entry;
    if (rank <= floor || !note || note.createdAt < now - TREND_WINDOW) continue;
    if (!needles.every((needle) => note.terms.includes(needle)) || except.has(id)) continue;
    if (best.push(entry) < 2 * count) continue;
    best = best.sort(byRank).slice(0, count);
    floor = best.at(-1)?.rank ?? floor;
  }
  return best.sort(byRank).slice(0, count);
}

function byRank(a: Entry, b: Entry): number {
  return b.rank - a.rank;
}

/** 52 bits tell the voters of one note apart, in a fraction of a key's memory. */
function shorten(pubkey: string): number {
  return Number.parseInt(pubkey.slice(-13), 16);
}
