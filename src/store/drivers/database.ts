import type { SetupError } from "../../base/errors.js";

/** A batch of rows, passed as one parameter. Their fields are strings and numbers. */
export type SqlRows = readonly object[];

export type SqlParameter = string | number | null | Uint8Array | SqlRows;

/**
 * Runs SQL written in PostgreSQL's dialect, which the SQLite driver translates. A batch of rows is passed as the first
 * parameter and read with `json_to_recordset`, so a batch of any size is one statement and one round trip.
 *
 * Statements on a job's path find rows with `= any(array(select …))` and subqueries, never with `in` or joins.
 * PostgreSQL may reorder a join, and then scans the whole of a table that was empty when it was last analysed.
 */
export interface Sql {
  /** Runs a statement and returns its rows. */
  all<Row>(text: string, ...parameters: SqlParameter[]): Promise<Row[]>;
  /**
   * Runs a statement that returns nothing. In a transaction, a failure may surface only at a later statement or at the
   * commit.
   */
  run(text: string, ...parameters: SqlParameter[]): Promise<void>;
}

export interface SqlTransaction extends Sql {
  /** The database's time at the start of the transaction. It is the one clock that all of a pool's processes share. */
  readonly now: number;
  /** Sends one line of text to the pool's other processes, if this transaction commits. */
  broadcast(message: string): void;
}

/**
 * Receives other processes' broadcasts. Some may be lost, so a broadcast is only a hint to read the database sooner.
 */
export interface BroadcastListener {
  onMessage(message: string): void;
  /** Called when listening resumes. Whatever was broadcast in the meantime is lost. */
  onReconnect(): void;
}

/** What a driver provides. There is one for SQLite and one for PostgreSQL. */
export interface Database {
  /**
   * Runs a transaction, which is durable once the promise resolves. Run one at a time, and await nothing in `work` but
   * its own statements.
   *
   * After an `OutageError` the transaction may or may not have committed. Call again with the same function object: the
   * work then commits exactly once.
   */
  transaction<Result>(work: (sql: SqlTransaction) => Promise<Result>): Promise<Result>;
  /** Runs statements outside a transaction. They see only committed data. */
  read<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result>;
  listen(listener: BroadcastListener): void;
  /** Returns a name that stays the same from one start to the next, and that a restored copy does not have. */
  instance(): Promise<string>;
  /** True if its server has kept running since another process last wrote to it. No disk was then rolled back under it. */
  readonly uninterrupted?: boolean;
  /** Resolves if the database turns out to have lost a commit of this process. It then takes no more writes. */
  readonly rolledBack?: Promise<SetupError>;
  /** Streams a consistent copy of a database that is one file. Reads and writes continue meanwhile. */
  snapshot?(): AsyncIterable<Uint8Array>;
  /** Gives the space of deleted rows back to the file system, if the database does not see to that itself. */
  shrink?(): Promise<void>;
  close(): Promise<void>;
}

/** The database is full, unreachable or busy. Nothing is wrong with the work itself, so it can be retried. */
export class OutageError extends Error {
  override readonly name = "OutageError";
}
