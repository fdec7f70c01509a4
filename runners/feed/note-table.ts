import { IdIndex } from "./id-index.js";
import { NumberColumn } from "./number-column.js";
import { TermLists } from "./term-lists.js";

const NUMBERS = ["since", "weight", "rank", "author", "createdAt", "relay"] as const;

/**
 * The feed's notes, stored by column, which takes a quarter of the memory of an object for each. A note's row is there
 * from its first vote, even if the note has not arrived.
 */
export class NoteTable {
  readonly ids = new IdIndex();
  /**
   * The time to which its weights are scaled. All weights decay at the same rate, so only a vote can change the order
   * of notes, and nothing has to be recomputed as time passes.
   */
  readonly since = new NumberColumn(Uint32Array);
  readonly weight = new NumberColumn(Float64Array);
  readonly rank = new NumberColumn(Float64Array);
  readonly author = new NumberColumn(Float64Array);
  /** It is 0 until the note arrives. */
  readonly createdAt = new NumberColumn(Uint32Array);
  readonly relay = new NumberColumn(Uint32Array);
  readonly terms = new TermLists();
  /** For each row that has votes: a voter, its weight, the next voter, and so on. */
  readonly #votes = new Map<number, number[]>();
  #voteCount = 0;

  get voteCount(): number {
    return this.#voteCount;
  }

  *rows(): Generator<number> {
    for (let row = 0; row < this.ids.size; row++) yield row;
  }

  hasNote(row: number): boolean {
    return this.createdAt.get(row) > 0;
  }

  voterCount(row: number): number {
    return (this.#votes.get(row)?.length ?? 0) / 2;
  }

  /** Returns the weight of a voter's vote, or 0. */
  voteOf(row: number, voter: number): number {
    const votes = this.#votes.get(row) ?? [];
    return votes[placeOf(votes, voter) + 1] ?? 0;
  }

  /** Sets the weight of a voter's vote. A weight of 0 removes the vote. */
  setVote(row: number, voter: number, weight: number): void {
    const votes = this.#votes.get(row) ?? [];
    const changed = votes.toSpliced(placeOf(votes, voter), 2, ...(weight > 0 ? [voter, weight] : []));
    this.#voteCount += (changed.length - votes.length) / 2;
    if (changed.length > 0) this.#votes.set(row, changed);
    else this.#votes.delete(row);
  }

  /** Returns a table of these rows alone, numbered anew. */
  select(rows: readonly number[]): NoteTable {
    const table = new NoteTable();
    for (const from of rows) {
      const row = table.ids.add(this.ids.idAt(from));
      for (const name of NUMBERS) table[name].set(row, this[name].get(from));
      if (this.hasNote(from)) table.terms.set(row, this.terms.get(from));
      const votes = this.#votes.get(from);
      if (votes) table.#votes.set(row, votes);
      table.#voteCount += this.voterCount(from);
    }
    return table;
  }
}

/** Returns the index of a voter, or the end of the list. */
function placeOf(votes: readonly number[], voter: number): number {
  let at = 0;
  while (at < votes.length && votes[at] !== voter) at += 2;
  return at;
}
