import { NoteTable } from "./note-table.js";
import { hashTerm } from "./term-lists.js";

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
/** The date that a deleted note is given: long ago, but not the 0 of one that has not arrived. */
const WITHDRAWN = 1;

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
  #notes = new NoteTable();
  /** The URLs that the table's `relay` column counts. */
  readonly #relays: (string | undefined)[] = [undefined];
  /** Contains the row of every note that ranks above `#leaderThreshold`. */
  #leaders = new Set<number>();
  #leaderThreshold = Number.NEGATIVE_INFINITY;

  /** The index keeps `capacity` notes, and five times as many votes. */
  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get size(): number {
    return this.#notes.ids.size;
  }

  add(id: string, pubkey: string, createdAt: number, terms: readonly string[], now: number, relay?: string): void {
    const row = this.#row(id, createdAt, now);
    const notes = this.#notes;
    if (notes.hasNote(row)) return;
    const author = shorten(pubkey);
    if (!this.#relays.includes(relay)) this.#relays.push(relay);
    notes.author.set(row, author);
    notes.createdAt.set(row, createdAt);
    notes.relay.set(row, this.#relays.indexOf(relay));
    notes.terms.set(row, terms.map(hashTerm));
    const own = notes.voteOf(row, author);
    if (own > 0) notes.setVote(row, author, 0);
    this.#reweigh(row, BASE_WEIGHT * this.#growth(row, createdAt) - own, now);
  }

  /** Returns the URL of a relay that has the note, if that is known. */
  relayOf(id: string): string | undefined {
    const row = this.#notes.ids.rowOf(id);
    return row === undefined ? undefined : this.#relays[this.#notes.relay.get(row)];
  }

  /** Records a vote. Only each voter's heaviest vote for a note counts, and the author's own votes do not. */
  vote(id: string, pubkey: string, time: number, strength: number, now: number): void {
    const row = this.#row(id, time, now);
    const voter = shorten(pubkey);
    const weight = strength * this.#growth(row, time);
    const before = this.#notes.voteOf(row, voter);
    if (this.#isAuthor(row, voter) || weight <= before || this.#notes.voterCount(row) === MAX_VOTERS) return;
    this.#notes.setVote(row, voter, weight);
    this.#reweigh(row, weight - before, now);
  }

  /** Hides a note, if `pubkey` is its author. */
  withdraw(id: string, pubkey: string): void {
    const row = this.#notes.ids.rowOf(id);
    // The note is backdated rather than removed, so that another relay's copy does not bring it back.
    if (row !== undefined && this.#isAuthor(row, shorten(pubkey))) this.#notes.createdAt.set(row, WITHDRAWN);
  }

  /**
   * Returns the ids of the highest ranked notes, in order. For a common topic the leaders are enough, and a rare one
   * leaves few candidates.
   */
  top(query: TrendQuery): string[] {
    const leading = this.#highest(this.#leaders, query);
    const enough = this.#rankOf(leading[query.count - 1]) >= this.#leaderThreshold;
    const found = enough ? leading : this.#highest(this.#candidates(query), query);
    return found.map((row) => this.#notes.ids.idAt(row));
  }

  #candidates({ terms: [term] }: TrendQuery): Iterable<number> {
    return term === undefined ? this.#notes.rows() : this.#notes.terms.candidates(hashTerm(term));
  }

  /** Selects the top `count` matching notes in one pass. Terms are compared only for notes that rank high enough. */
  #highest(rows: Iterable<number>, { now, count, terms, except }: TrendQuery): number[] {
    const notes = this.#notes;
    const wanted = terms.map(hashTerm);
    const excluded = new Set([...except].map((id) => notes.ids.rowOf(id)));
    let best: number[] = [];
    let floor = Number.NEGATIVE_INFINITY;
    for (const row of rows) {
      if (notes.rank.get(row) <= floor || notes.createdAt.get(row) < now - TREND_WINDOW) continue;
      if (!wanted.every((term) => notes.terms.has(row, term)) || excluded.has(row)) continue;
      if (best.push(row) < 2 * count) continue;
      best = best.sort(this.#byRank).slice(0, count);
      floor = this.#rankOf(best.at(-1));
    }
    return best.sort(this.#byRank).slice(0, count);
  }

  #reweigh(row: number, change: number, now: number): void {
    const { weight, rank, since } = this.#notes;
    weight.set(row, weight.get(row) + change);
    rank.set(row, Math.log2(weight.get(row)) + since.get(row) / HALF_LIFE);
    if (rank.get(row) <= this.#leaderThreshold || !this.#notes.hasNote(row)) return;
    this.#leaders.add(row);
    const count = Math.ceil(this.#capacity * LEADER_SHARE);
    if (this.#leaders.size <= 2 * count) return;
    const leaders = this.#highest(this.#notes.rows(), { now, count, terms: [], except: new Set() });
    this.#leaders = new Set(leaders);
    this.#leaderThreshold = this.#rankOf(leaders[count - 1]);
  }

  /** Returns a note's row, which is new if need be. It may replace the table. */
  #row(id: string, since: number, now: number): number {
    const limit = SLACK * this.#capacity;
    if (this.size > limit || this.#notes.voteCount > VOTES_PER_NOTE * limit) this.#prune(now);
    const known = this.#notes.ids.rowOf(id);
    if (known !== undefined) return known;
    const row = this.#notes.ids.add(id);
    this.#notes.since.set(row, since);
    return row;
  }

  /** Drops the notes that are too old, then the lowest ranked. Rows that have votes but no note go first. */
  #prune(now: number): void {
    const notes = this.#notes;
    const ranked = [...notes.rows()].sort(
      (a, b) => Number(notes.hasNote(b)) - Number(notes.hasNote(a)) || this.#byRank(a, b),
    );
    const kept: number[] = [];
    let votes = 0;
    for (const row of ranked) {
      const current = (notes.createdAt.get(row) || notes.since.get(row)) >= now - TREND_WINDOW;
      const fits = kept.length < this.#capacity && votes + notes.voterCount(row) <= VOTES_PER_NOTE * this.#capacity;
      if (!current || !fits) continue;
      kept.push(row);
      votes += notes.voterCount(row);
    }
    this.#notes = notes.select(kept.sort((a, b) => a - b));
    this.#leaders = new Set(kept.flatMap((before, row) => (this.#leaders.has(before) ? row : [])));
  }

  readonly #byRank = (a: number, b: number): number => this.#rankOf(b) - this.#rankOf(a);

  #rankOf(row: number | undefined): number {
    return row === undefined ? Number.NEGATIVE_INFINITY : this.#notes.rank.get(row);
  }

  #isAuthor(row: number, key: number): boolean {
    return this.#notes.hasNote(row) && this.#notes.author.get(row) === key;
  }

  #growth(row: number, time: number): number {
    return 2 ** ((time - this.#notes.since.get(row)) / HALF_LIFE);
  }
}

/** Shortens a key to 52 bits, which is enough to tell one note's voters apart and takes far less memory. */
function shorten(pubkey: string): number {
  return Number.parseInt(pubkey.slice(-13), 16);
}
