import { hash } from "node:crypto";
import type { SignalEvent } from "../signal.js";
import type { Access } from "./access.js";

/** The signals that wait for the agent, and the keys of those that it has had. */
export class Queue {
  readonly #database: Access;

  constructor(database: Access) {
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
        "insert into agent_signals values ($1, $2, $3, $4, $5) on conflict do nothing returning key",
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

  /** Takes a room's oldest signal for good, so that not even a crash has it answered twice. */
  take(room: string): Promise<SignalEvent | undefined> {
    return this.#database.transaction(async (sql) => {
      const text = "select key, json from agent_signals where room = $1 order by sent_at, rowid limit 1";
      const [row] = await sql.all<{ key: string; json: string }>(text, room);
      if (row) await sql.run("update agent_signals set room = null, json = null where key = $1", row.key);
      return row && JSON.parse(row.json);
    });
  }
}

/** A key may hold a stranger's text. */
function idOf(key: string): string {
  return hash("sha256", key);
}
