import type { SqlTransaction } from "./drivers/database.js";
import type { JobOutcome } from "./tables/job-record.js";
import { Tables } from "./tables/tables.js";

/** What every process of a pool is told of a commit. */
export interface StoreNotifications {
  /** A job waits in this queue. */
  queued: { queue: string };
  /** A worker's hold was ended by something other than its own report; by the job's outcome, if it has one. */
  revoked: { worker: string; token: string; outcome?: JobOutcome };
  /** A worker has a new connection, so any other that it had is dead. */
  joined: { worker: string; session: string };
  /** A runner has joined for the first time. */
  registered: { runner: string };
  /** One of the pool's own requests has a new reply, or was cancelled. */
  replied: { order: string };
  /** A wallet has a new open invoice. */
  invoiced: { wallet: string; hash: string };
  /** More has been paid for a job that is running. */
  credited: { worker: string; token: string; paid: number };
  /** This process was cut off from the database, and may have missed any of the others. */
  missed: Record<string, never>;
}

export type StoreNotification = {
  [Topic in keyof StoreNotifications]: [Topic, StoreNotifications[Topic]];
}[keyof StoreNotifications];

/** Work in a transaction may run again after a failure, so it changes nothing outside but through `afterCommit`. */
export class Transaction extends Tables {
  /** The database's clock. */
  readonly now: number;
  readonly effects: (() => void)[] = [];
  readonly #sql: SqlTransaction;
  readonly #emit: (notification: StoreNotification) => void;

  constructor(sql: SqlTransaction, emit: (notification: StoreNotification) => void) {
    super(sql);
    this.now = sql.now;
    this.#sql = sql;
    this.#emit = emit;
  }

  afterCommit(effect: () => void): void {
    this.effects.push(effect);
  }

  notify(...notification: StoreNotification): void {
    this.#sql.broadcast(JSON.stringify(notification));
    this.afterCommit(() => this.#emit(notification));
  }
}
