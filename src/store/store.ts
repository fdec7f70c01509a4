import { EventEmitter } from "node:events";
import { type Cancel, type Clock, SECOND } from "../base/clock.js";
import type { Logger } from "../base/logger.js";
import { retry } from "../base/retry.js";
import { type Database, OutageError, type SqlTransaction } from "./drivers/database.js";
import { migrateOrClose } from "./migrations/migrate.js";
import { migratePool } from "./migrations/migrate-pool.js";
import { Tables } from "./tables/tables.js";
import { type StoreNotification, type StoreNotifications, Transaction } from "./transaction.js";

/** The most writes in one transaction. */
const MAX_GROUP = 1000;
/** The most bytes in one transaction, as far as its writes state their size. A larger write gets one to itself. */
const MAX_GROUP_BYTES = 4 * 1024 * 1024;
const LAZY_DELAY = SECOND;

/**
 * Handles all the items of one batch in a transaction. Returns one result for each item, or `undefined` if there are
 * none.
 */
export type BatchWork<Item, Result> = (tx: Transaction, items: Item[]) => Promise<Result[] | undefined>;

/** A `lazy` write does not start a commit but joins the next one. It waits for a second at most. */
export type WriteUrgency = "now" | "lazy";

interface Write {
  work: BatchWork<never, unknown>;
  item: unknown;
  bytes: number;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** The store has closed. The work was not done, and the next start finds it still to do. */
export class StoreClosedError extends Error {
  override readonly name = "StoreClosedError";
}

/**
 * Reads and writes a database, whichever driver it has.
 *
 * Writes use group commit: those that arrive during one commit go into the next, as one transaction. So durability
 * costs little under load, and adds no delay when idle. During a database outage, reads and writes wait instead of
 * failing.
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
  /** Runs first in every transaction. `begunAt` is the monotonic time just before the transaction was begun. */
  prologue?: (tx: Transaction, begunAt: number) => Promise<void>;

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

  /** False while a read or a write is waiting out an outage. */
  get available(): boolean {
    return this.#stalled === 0;
  }

  read<Result>(work: (tables: Tables) => Promise<Result>): Promise<Result> {
    if (this.#closing.signal.aborted) return Promise.reject(new StoreClosedError());
    return this.#retryOutages(() => this.#database.read((sql) => work(new Tables(sql))));
  }

  /** Runs the work in the next group commit, and resolves once that is durable. */
  write<Result>(work: (tx: Transaction) => Promise<Result>, urgency: WriteUrgency = "now"): Promise<Result> {
    return this.batch(async (tx) => [await work(tx)])(undefined, urgency);
  }

  /**
   * Returns a write function for single items. The items of one group commit reach `work` together, in the order of the
   * calls, so that it can store them all with one statement. `sizeOf` gives roughly the bytes that an item adds.
   */
  batch<Item, Result>(
    work: BatchWork<Item, Result>,
    sizeOf?: (item: Item) => number,
  ): (item: Item, urgency?: WriteUrgency) => Promise<Result> {
    return (item, urgency = "now") =>
      new Promise((resolve, reject) => {
        if (this.#closing.signal.aborted) return reject(new StoreClosedError());
        this.#waiting.push({ work, item, bytes: sizeOf?.(item) ?? 0, resolve, reject });
        this.#schedule(urgency);
      });
  }

  /** Listens for a notification from this process or any other. Returns a function that stops listening. */
  on<Topic extends keyof StoreNotifications>(
    topic: Topic,
    listener: (notification: StoreNotifications[Topic]) => void,
  ): Cancel {
    this.#notifications.on(topic, listener);
    return () => void this.#notifications.off(topic, listener);
  }

  /** Commits the writes that are waiting, unless the database is unavailable, and closes it. */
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
      // `#next` stays set until the running commit is done, so that only one commit waits behind it.
      this.#next = { urgency: "now", cancel };
      if (this.#committing) await this.#committing;
      this.#next = undefined;
      if (this.#closing.signal.aborted) return;
      const group = this.#waiting.splice(0, groupLength(this.#waiting));
      if (this.#waiting.length > 0) this.#schedule("now");
      this.#committing = this.#commit(group).then(() => {
        this.#committing = undefined;
      });
    });
    this.#next = { urgency, cancel };
  }

  async #commit(group: Write[]): Promise<void> {
    if (group.length === 0) return;
    let begunAt = 0;
    const work = async (sql: SqlTransaction): Promise<(() => void)[]> => {
      const tx = new Transaction(sql, (notification) => this.#emit(notification));
      await this.prologue?.(tx, begunAt);
      return runGroup(tx, group);
    };
    let effects: (() => void)[];
    try {
      effects = await this.#retryOutages(() => {
        begunAt = this.#clock.monotonic();
        return this.#database.transaction(work);
      });
    } catch (error) {
      // One faulty write must not fail the rest of its group, so run each again in a transaction of its own.
      const isolate = group.length > 1 && !(error instanceof StoreClosedError);
      for (const write of group) isolate ? await this.#commit([write]) : write.reject(error);
      return;
    }
    for (const effect of effects) effect();
  }

  /** Repeats the attempt for as long as the database is unavailable. An outage is logged once, however many wait it out. */
  async #retryOutages<Result>(attempt: () => Promise<Result>): Promise<Result> {
    const { signal } = this.#closing;
    let stalled = false;
    const when = (error: unknown): boolean => {
      if (!(error instanceof OutageError) || signal.aborted) return false;
      if (!stalled && this.#stalled++ === 0) {
        this.#log.error(`The database is unavailable (${error.message}). Jobs wait, and none is lost.`);
      }
      stalled = true;
      return true;
    };
    try {
      return await retry(this.#clock, attempt, { when, signal }).catch((error: unknown) =>
        // Closing stops the retries, but the work gets one last attempt.
        error === signal.reason ? attempt() : Promise.reject(error),
      );
    } catch (error) {
      throw error instanceof OutageError ? new StoreClosedError() : error;
    } finally {
      if (stalled && --this.#stalled === 0 && !signal.aborted) this.#log.info("The database is back.");
    }
  }

  #emit([topic, notification]: StoreNotification): void {
    this.#notifications.emit(topic, notification);
  }
}

/** Returns how many of the waiting writes fit into the next transaction. */
function groupLength(waiting: Write[]): number {
  let bytes = 0;
  const end = waiting.findIndex((write, index) => {
    bytes += write.bytes;
    return index === MAX_GROUP || (index > 0 && bytes > MAX_GROUP_BYTES);
  });
  return end < 0 ? waiting.length : end;
}

/** Runs a group's writes in the transaction, and returns the callbacks to call after its commit. */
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
