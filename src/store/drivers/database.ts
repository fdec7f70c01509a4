/** Objects whose fields are texts and numbers. */
export type SqlRows = readonly object[];

export type SqlParameter = string | number | null | Uint8Array | SqlRows;

/**
 * Runs SQL as PostgreSQL reads it; the SQLite driver translates. A list of rows is the first parameter, read
 * with `json_to_recordset`, so that a batch of any size is one statement and one round trip.
 *
 * On a job's path, rows are found with `= any(array(select …))` and subqueries, not with `in` and joins. PostgreSQL
 * is free to turn those round, and reads the whole of a table that was empty when it last looked.
 */
export interface Sql {
  all<Row>(text: string, ...parameters: SqlParameter[]): Promise<Row[]>;
  /** In a transaction, its failure may show only at a later statement or at the commit. */
  run(text: string, ...parameters: SqlParameter[]): Promise<void>;
}

export interface SqlTransaction extends Sql {
  /** The database's clock at the start of the transaction: the one time on which all pool processes agree. */
  readonly now: number;
  /** Tells the other processes of the pool one line of text, if this transaction commits. */
  broadcast(message: string): void;
}

/** Hears other processes' broadcasts. Some may be missed, so each is only a reason to look sooner. */
export interface BroadcastListener {
  onMessage(message: string): void;
  /** It hears again, after a time in which it did not. */
  onReconnect(): void;
}

export interface Database {
  /**
   * One at a time, and durable once it resolves. The work must wait for nothing but its own statements. After an
   * OutageError it may have committed: call again with the same function, which then commits exactly once.
   */
  transaction<Result>(work: (sql: SqlTransaction) => Promise<Result>): Promise<Result>;
  read<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result>;
  listen(listener: BroadcastListener): void;
  /** The bytes of a database that is one file, as it was when they were first asked for. Work goes on meanwhile. */
  snapshot?(): AsyncIterable<Uint8Array>;
  close(): Promise<void>;
}

/** The database cannot do the work now, through no fault of the work: it is full, away or busy. */
export class OutageError extends Error {
  override readonly name = "OutageError";
}
