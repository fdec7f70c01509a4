import { TermIndex } from "./term-index.js";

const HOUR = 3600;
/** How long a note stays in the feed. All times in this file are in seconds, as in Nostr events. */
export const TREND_WINDOW = 24 * HOUR;
const HALF_LIFE = 6 * HOUR;
/** The weight of a note with no votes. It lets the newest notes fill the feed on relays where few people react. */
const BASE_WEIGHT = 0.01;
const VOTES_PER_NOTE = 5;
const MAX_VOTERS = 10_000;
/** How far the index may grow past its capacity before it is pruned. Pruning sorts everything, so it should be rare. */
const SLACK = 1.1;
/** The share of top notes ("leaders") that is kept in a separate set, so that most requests need not scan all notes. */
const LEADER_SHARE = 0.02;

interface Entry {
  readonly id: string;
  /**
   * The time to which its weights are scaled. All weights decay at the same rate, so only a vote can change the order
   * of notes, and nothing has to be recomputed as time passes.
   */
  readonly since: number;
  weight: number;
  rank: number;
  votes?: Map<number, number>;
  /** Absent if votes for the note have arrived but the note has not. In `terms`, each term is between two spaces. */
  note?: { author: number; createdAt: number; terms: string; relay?: string };
}

export interface TrendQuery {
  now: number;
  count: number;
  /** Only notes that have all these terms are returned. */
  terms: readonly string[];
  except: ReadonlySet<string>;
}

/** Ranks notes by their votes, which decay over time. Notes and votes may arrive in any order, and more than once. */
export class Trends {
  readonly #capacity: number;
  readonly #entries = new Map<string, Entry>();
  /** One copy of each relay's URL, which all its notes share. */
  readonly #relays = new Map<string | undefined, string | undefined>();
  readonly #byTerm = new TermIndex<Entry>();
  /** Contains every note that ranks above `#leaderThreshold`. */
  #leaders = new Set<Entry>();
  #leaderThreshold = Number.NEGATIVE_INFINITY;
  #votes = 0;

  /** The index keeps `capacity` notes, and five times as many votes. */
  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get size(): number {
    return this.#entries.size;
  }

  add(id: string, pubkey: string, createdAt: number, terms: readonly string[], now: number, relay?: string): void {
    const entry = this.#entry(id, createdAt, now);
    if (entry.note) return;
    const author = shorten(pubkey);
    if (!this.#relays.has(relay)) this.#relays.set(relay, relay);
    entry.note = { author, createdAt, terms: ["", ...terms, ""].join(" "), relay: this.#relays.get(relay) };
    this.#byTerm.add(entry, terms);
    const own = entry.votes?.get(author) ?? 0;
    if (entry.votes?.delete(author)) this.#votes--;
    this.#reweigh(entry, BASE_WEIGHT * growth(entry, createdAt) - own);
  }

  /** Returns the URL of a relay that has the note, if that is known. */
  relayOf(id: string): string | undefined {
    return this.#entries.get(id)?.note?.relay;
  }

  /** Records a vote. Only each voter's heaviest vote for a note counts, and the author's own votes do not. */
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

  /** Hides a note, if `pubkey` is its author. */
  withdraw(id: string, pubkey: string): void {
    const note = this.#entries.get(id)?.note;
    // The entry is backdated rather than removed, so that another relay's copy does not bring the note back.
    if (note?.author === shorten(pubkey)) note.createdAt = 0;
  }

  /**
   * Returns the ids of the highest ranked notes, in order. For a common topic the leaders are enough, and for a rare
   * one the term index leaves few candidates.
   */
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

  /** Drops the notes that are too old, then the lowest ranked. Entries that have votes but no note go first. */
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

/** Selects the top `count` matching notes in one pass. Terms are compared only for notes that rank high enough. */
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

/** Shortens a key to 52 bits, which is enough to tell one note's voters apart and takes far less memory. */
function shorten(pubkey: string): number {
  return Number.parseInt(pubkey.slice(-13), 16);
}
