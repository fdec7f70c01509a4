export type Parameter = string | number | null | Uint8Array;

/**
 * Runs SQL as PostgreSQL reads it; the SQLite driver translates. A list of rows travels as one JSON parameter, read
 * with `json_to_recordset`, so that a batch of any size is one prepared statement and one round trip.
 */
export interface Sql {
  all<Row>(text: string, ...parameters: Parameter[]): Promise<Row[]>;
  run(text: string, ...parameters: Parameter[]): Promise<void>;
}

export interface SqlTransaction extends Sql {
  /** The database's clock at the start of the transaction: the one time on which all pool processes agree. */
  readonly now: number;
  /** Tells the other processes of the pool, if this transaction commits. */
  broadcast(message: string): void;
}

export interface Database {
  /** Durable once it resolves. The work must wait for nothing but its own statements. */
  transaction<Result>(work: (sql: SqlTransaction) => Promise<Result>): Promise<Result>;
  read<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result>;
  /** Hears other processes' broadcasts. Some may be missed, so each is only a reason to look sooner. */
  listen(listener: (message: string) => void): void;
  close(): Promise<void>;
}

/** The database cannot do the work now, through no fault of the work: it is full, away or busy. */
export class OutageError extends Error {
  override readonly name = "OutageError";
}
