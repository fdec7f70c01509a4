import { type Clock, DAY } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import type { Database } from "../../store/drivers/database.js";
import { openSqliteFile } from "../../store/migrations/sqlite-file.js";
import { Store } from "../../store/store.js";
import { ActionLog } from "./action-log.js";
import { KeyValueStore } from "./key-value-store.js";
import { AGENT_MIGRATIONS } from "./migrations.js";
import { RoomHistory } from "./room-history.js";
import { SignalQueue } from "./signal-queue.js";

/** How far back an agent reads, and how long it keeps its history and its log. */
export const AGENT_RETENTION = 30 * DAY;

/** All that an agent keeps, in one SQLite file. Strangers' text is stored only inside JSON. */
export class AgentStore {
  readonly values: KeyValueStore;
  readonly queue: SignalQueue;
  readonly history: RoomHistory;
  readonly log: ActionLog;
  /** The tables that the outbox works on. */
  readonly outboxStore: Store;
  readonly #database: Database;

  static async open(path: string, _pubkey: string, clock: Clock, log: Logger): Promise<AgentStore> {
    const database = await openSqliteFile(path, AGENT_MIGRATIONS, clock);
    return new AgentStore(database, new Store(database, clock, log));
  }

  private constructor(database: Database, outboxStore: Store) {
    this.#database = database;
    this.values = new KeyValueStore(this.#database);
    this.queue = new SignalQueue(this.#database);
    this.history = new RoomHistory(this.#database);
    this.log = new ActionLog(this.#database);
    this.outboxStore = outboxStore;
  }

  /** What was paid for, or is not settled, stays in the log for good. */
  async prune(): Promise<void> {
    await this.outboxStore.write((tx) => tx.outbox.prune(tx.now));
    await this.#database.transaction(async (sql) => {
      await sql.run("delete from agent_values where expires_at <= $1", sql.now);
      await sql.run("delete from agent_signals where expires_at <= $1", sql.now);
      await sql.run("delete from agent_history where at <= $1", sql.now - AGENT_RETENTION);
      await sql.run(
        "delete from agent_log where at <= $1 and status != 'running' and json ->> 'msats' is null",
        sql.now - AGENT_RETENTION,
      );
    });
  }

  close(): Promise<void> {
    return this.outboxStore.close();
  }
}
