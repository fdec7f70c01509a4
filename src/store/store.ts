import { EventEmitter } from "node:events";
import { backoff } from "../base/backoff.js";
import { type Cancel, type Clock, SECOND, sleep } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import { type Database, OutageError, type SqlTransaction } from "./drivers/database.js";
import { migrateOrClose } from "./migrations/migrate.js";
import { migratePool } from "./migrations/migrate-pool.js";
import { Tables } from "./tables/tables.js";
import { type StoreNotification, type StoreNotifications, Transaction } from "./transaction.js";

const MAX_GROUP = 1000;
const LAZY_DELAY = SECOND;

/** Does all the items that are waiting for it at once, and gives a result for each if there is any to give. */
export type BatchWork<Item, Result> = (tx: Transaction, items: Item[]) => Promise<Result[] | undefined>;

/** A lazy write starts no commit of its own, but rides with the next. It waits a second at most. */
export type WriteUrgency = "now" | "lazy";

interface Write {
  work: BatchWork<never, unknown>;
  item: unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** What is asked of a store after it has closed. None of it was done, so it is still to do at the next start. */
export class StoreClosedError extends Error {
  override readonly name = "ClosedError";
}

/**
 * The pool's state. Writes are committed in groups: whatever arrives during one commit shares the next, so
 * durability costs little under load and no delay when idle. An outage makes reads and writes wait, not fail.
 */
export class Store {
  readonly #database: Database;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #notifications = new EventEmitter().setMaxListeners(0);
  readonly #closing = new AbortController();
  #waiting: Write[] = [];
  #next?: { urgency: WriteUrgency; cancel: Cancel };
  #committing?: Promise<void>;
  #stalled = 0;

  /** Opens a pool's store: migrates the database, and checks that it belongs to this public key. */
  static async open(database: Database, pubkey: string, clock: Clock, log: Logger): Promise<Store> {
    await migrateOrClose(database, (sql) => migratePool(sql, pubkey));
    return new Store(database, clock, log);
  }

  /** Takes over a database that is already migrated. */
  constructor(database: Database, clock: Clock, log: Logger) {
    this.#database = database;
    this.#clock = clock;
    this.#log = log;
    database.listen({
      onMessage: (message) => this.#emit(JSON.parse(message)),
      onReconnect: () => this.#emit(["missed", {}]),
    });
  }

  /** False while a read or a write waits for the database. */
  get available(): boolean {
    return this.#stalled === 0;
  }

  read<Result>(work: (tables: Tables) => Promise<Result>): Promise<Result> {
    if (this.#closing.signal.aborted) return Promise.reject(new StoreClosedError());
    return this.#retryOutages(() => this.#database.read((sql) => work(new Tables(sql))));
  }

  write<Result>(work: (tx: Transaction) => Promise<Result>, urgency: WriteUrgency = "now"): Promise<Result> {
    return this.batch(async (tx) => [await work(tx)])(undefined, urgency);
  }

  /** Makes a write whose calls are done together, in the order in which they were made. */
  batch<Item, Result>(work: BatchWork<Item, Result>): (item: Item, urgency?: WriteUrgency) => Promise<Result> {
    return (item, urgency = "now") =>
      new Promise((resolve, reject) => {
        if (this.#closing.signal.aborted) return reject(new StoreClosedError());
        this.#waiting.push({ work, item, resolve, reject });
        this.#schedule(urgency);
      });
  }

  on<Topic extends keyof StoreNotifications>(
    topic: Topic,
    listener: (notification: StoreNotifications[Topic]) => void,
  ): Cancel {
    this.#notifications.on(topic, listener);
    return () => void this.#notifications.off(topic, listener);
  }

  /** Commits what is waiting, if the database is there. */
  async close(): Promise<void> {
    this.#closing.abort();
    this.#next?.cancel();
    await this.#committing;
    await this.#commit(this.#waiting.splice(0));
    await this.#database.close();
  }

  #schedule(urgency: WriteUrgency): void {
    if (this.#next?.urgency === "now" || this.#next?.urgency === urgency) return;
    this.#next?.cancel();
    const cancel = this.#clock.after(urgency === "now" ? 0 : LAZY_DELAY, async () => {
      // `#next` stays set until the commit under way is done, so only one waits behind it.
      this.#next = { urgency: "now", cancel };
      if (this.#committing) await this.#committing;
      this.#next = undefined;
      if (this.#closing.signal.aborted) return;
      const group = this.#waiting.splice(0, MAX_GROUP);
      if (this.#waiting.length > 0) this.#schedule("now");
      this.#committing = this.#commit(group).then(() => {
        this.#committing = undefined;
      });
    });
    this.#next = { urgency, cancel };
  }

  async #commit(group: Write[]): Promise<void> {
    if (group.length === 0) return;
    const work = (sql: SqlTransaction) =>
      runGroup(new Transaction(sql, (notification) => this.#emit(notification)), group);
    let effects: (() => void)[];
    try {
      effects = await this.#retryOutages(() => this.#database.transaction(work));
    } catch (error) {
      // One faulty write must not take the rest of its group with it.
      const isolate = group.length > 1 && !(error instanceof StoreClosedError);
      for (const write of group) isolate ? await this.#commit([write]) : write.reject(error);
      return;
    }
    for (const effect of effects) effect();
  }

  async #retryOutages<Result>(attempt: () => Promise<Result>): Promise<Result> {
    let failures = 0;
    try {
      for (;;) {
        try {
          return await attempt();
        } catch (error) {
          if (!(error instanceof OutageError)) throw error;
          if (this.#closing.signal.aborted) throw new StoreClosedError();
          if (failures++ === 0 && this.#stalled++ === 0) {
            this.#log.error(`The database is unavailable (${error.message}). Jobs wait, and none is lost.`);
          }
          await sleep(this.#clock, backoff(failures), this.#closing.signal);
        }
      }
    } finally {
      if (failures > 0 && --this.#stalled === 0 && !this.#closing.signal.aborted)
        this.#log.info("The database is back.");
    }
  }

  #emit([topic, notification]: StoreNotification): void {
    this.#notifications.emit(topic, notification);
  }
}

/** Does a group's work, and gives what is to follow its commit. */
async function runGroup(tx: Transaction, group: Write[]): Promise<(() => void)[]> {
  const batches = new Map<Write["work"], Write[]>();
  for (const write of group) batches.get(write.work)?.push(write) ?? batches.set(write.work, [write]);
  for (const [work, writes] of batches) {
    const results = await work(tx, writes.map(({ item }) => item) as never[]);
    tx.afterCommit(() => {
      for (const [index, write] of writes.entries()) write.resolve(results?.[index]);
    });
  }
  return tx.effects;
}
