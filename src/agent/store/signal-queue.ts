import { hash } from "node:crypto";
import type { Database } from "../../store/drivers/database.js";
import type { SignalEvent } from "../core/signal.js";

export interface QueuedSignal {
  key: string;
  signal: SignalEvent;
  /** This one included. More than one means that the process ended while it was being handled. */
  tries: number;
}

/** The signals that wait for the agent, and the keys of those that it has had. */
export class SignalQueue {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async has(key: string): Promise<boolean> {
    const rows = await this.#database.read((sql) => sql.all("select 1 from agent_signals where key = $1", idOf(key)));
    return rows.length > 0;
  }

  /** Whether the key is new. Without a signal it is only noted as seen, and without `expiresAt` it is kept for good. */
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

  /** The rooms in which signals wait. Those that have no room wait in "". */
  async rooms(): Promise<string[]> {
    const text = "select distinct room from agent_signals where room is not null";
    return (await this.#database.read((sql) => sql.all<{ room: string }>(text))).map(({ room }) => room);
  }

  /** How many signals wait in the rooms of one place, such as `dm`. */
  async count(place: string): Promise<number> {
    const text = "select count(*) as count from agent_signals where room between $1 and $2";
    const [row] = await this.#database.read((sql) => sql.all<{ count: number }>(text, place, place && `${place};`));
    return row?.count ?? 0;
  }

  /** A room's oldest signal. It stays first until it is finished. */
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

/** A key may hold a stranger's text. */
function idOf(key: string): string {
  return hash("sha256", key);
}
