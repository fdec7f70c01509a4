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

/** How far back an agent reads from relays, and how long it keeps its history and its log. */
export const AGENT_RETENTION = 30 * DAY;

/** Everything that an agent keeps, in one SQLite file. Programs use it to read the log of actions. */
export class AgentStore {
  /** @internal */
  readonly values: KeyValueStore;
  /** @internal */
  readonly queue: SignalQueue;
  /** @internal */
  readonly history: RoomHistory;
  /** The log of the agent's actions. */
  readonly log: ActionLog;
  /**
   * The store that the agent's outbox works on. Of its tables, only `outbox` exists in this file.
   * @internal
   */
  readonly outboxStore: Store;
  readonly #database: Database;

  /** @internal */
  static async open(path: string, clock: Clock, log: Logger): Promise<AgentStore> {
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

  /**
   * Deletes what has expired. Log entries that paid something, or are still `running`, are kept forever.
   * @internal
   */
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

  /** @internal */
  close(): Promise<void> {
    return this.outboxStore.close();
  }
}
