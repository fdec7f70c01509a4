import { hash } from "node:crypto";
import type { Database } from "../../store/drivers/database.js";
import type { SignalEvent } from "../core/signal.js";

export interface QueuedSignal {
  key: string;
  signal: SignalEvent;
  /**
   * How many times it has been taken, this time included. More than one means that a process ended while handling it.
   */
  tries: number;
}

/** The durable queue of signals that wait for the agent. It keeps the keys of handled signals, to drop duplicates. */
export class SignalQueue {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async has(key: string): Promise<boolean> {
    const rows = await this.#database.read((sql) => sql.all("select 1 from agent_signals where key = $1", idOf(key)));
    return rows.length > 0;
  }

  /**
   * Queues a signal, and returns whether its key is new. Without a signal, the key is only recorded as seen. Without
   * `expiresAt`, it is kept forever.
   */
  async add(key: string, signal: SignalEvent | undefined, expiresAt?: number): Promise<boolean> {
    const rows = await this.#database.transaction((sql) =>
      sql.all(
        "insert into agent_signals values ($1, $2, $3, $4, $5, 0) on conflict do nothing returning key",
        idOf(key),
        signal ? (signal.room ?? "") : null,
        signal ? JSON.stringify(signal) : null,
        signal?.event?.created_at ?? 0,
        expiresAt ?? null,
      ),
    );
    return rows.length > 0;
  }

  /** Returns the rooms in which signals wait. Signals without a room wait in the room "". */
  async rooms(): Promise<string[]> {
    const text = "select distinct room from agent_signals where room is not null";
    return (await this.#database.read((sql) => sql.all<{ room: string }>(text))).map(({ room }) => room);
  }

  /** Returns how many signals wait in the rooms of one type, such as `dm`. */
  async count(roomType: string): Promise<number> {
    const text = "select count(*) as count from agent_signals where room between $1 and $2";
    const [row] = await this.#database.read((sql) =>
      sql.all<{ count: number }>(text, roomType, roomType && `${roomType};`),
    );
    return row?.count ?? 0;
  }

  /** Returns a room's oldest signal. It stays at the head of the queue until `finish` is called. */
  async take(room: string): Promise<QueuedSignal | undefined> {
    const text = `update agent_signals set tries = tries + 1 where key = (
                    select key from agent_signals where room = $1 order by tries desc, sent_at, rowid limit 1)
                  returning key, json, tries`;
    const [row] = await this.#database.transaction((sql) =>
      sql.all<Omit<QueuedSignal, "signal"> & { json: string }>(text, room),
    );
    return row && { key: row.key, signal: JSON.parse(row.json), tries: row.tries };
  }

  finish({ key }: QueuedSignal): Promise<void> {
    const text = "update agent_signals set room = null, json = null where key = $1 and room is not null";
    return this.#database.transaction((sql) => sql.run(text, key));
  }
}

/** Keys are hashed, because they may contain a stranger's text. */
function idOf(key: string): string {
  return hash("sha256", key);
}
