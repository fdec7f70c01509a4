import { type Clock, DAY } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import type { Database } from "../../store/drivers/database.js";
import { SqliteDatabase } from "../../store/drivers/sqlite-database.js";
import { Store } from "../../store/store.js";
import { ActionLog } from "./action-log.js";
import { KeyValueStore } from "./key-value-store.js";
import { RoomHistory } from "./room-history.js";
import { SignalQueue } from "./signal-queue.js";

/** How far back an agent reads, and how long it keeps its history and its log. */
export const AGENT_RETENTION = 30 * DAY;

const SCHEMA = `
  create table if not exists agent_values (key text primary key, json text not null, expires_at bigint not null);
  create table if not exists agent_signals (
    key text primary key, room text, json text, sent_at bigint not null, expires_at bigint, tries integer not null);
  create index if not exists agent_signals_waiting on agent_signals (room, sent_at) where room is not null;
  create table if not exists agent_history (
    id integer primary key, room text not null, json text not null, at bigint not null, key text unique);
  create index if not exists agent_history_by_room on agent_history (room, id);
  create table if not exists agent_log (
    id text primary key, type text not null, status text not null, at bigint not null, json text not null)`;

/** All that an agent keeps, in one SQLite file. Strangers' text is stored only inside JSON. */
export class AgentStore {
  readonly values: KeyValueStore;
  readonly queue: SignalQueue;
  readonly history: RoomHistory;
  readonly log: ActionLog;
  /** The tables that the outbox works on. */
  readonly outboxStore: Store;
  readonly #database: Database;

  static async open(path: string, pubkey: string, clock: Clock, log: Logger): Promise<AgentStore> {
    const database = new SqliteDatabase(path, clock);
    const outboxStore = await Store.open(database, pubkey, clock, log);
    await database.transaction(async (sql) => {
      for (const statement of SCHEMA.split(";")) await sql.run(statement);
    });
    return new AgentStore(database, outboxStore);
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
