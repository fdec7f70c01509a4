import type { Database } from "../../store/drivers/database.js";
import type { ActionMessage } from "../core/action.js";

const KEPT_PER_ROOM = 100;

/** Something that was said or done in a room, by `sender`, or if that is unset, by the agent. */
export interface HistoryEntry extends ActionMessage<unknown> {
  sender?: string;
  /** The name in the sender's profile. */
  senderName?: string;
  /** Set on an action's outcome that holds only this library's words, and so casts no doubt. */
  ownWords?: true;
}

/**
 * The agent's conversation history. It can be read only one room at a time, which keeps different people's messages
 * apart.
 */
export class RoomHistory {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /**
   * Adds an entry, and drops the room's oldest beyond the limit. An entry with a key is added only once, even if its
   * signal is retried.
   */
  add(room: string, entry: HistoryEntry, key: string | null = null): Promise<void> {
    return this.#database.transaction(async (sql) => {
      const insert = "insert into agent_history values (null, $1, $2, $3, $4) on conflict do nothing";
      await sql.run(insert, room, JSON.stringify(entry), sql.now, key);
      await sql.run(
        `delete from agent_history where room = $1 and id <= (
           select id from agent_history where room = $1 order by id desc limit 1 offset ${KEPT_PER_ROOM})`,
        room,
      );
    });
  }

  forget(room: string): Promise<void> {
    return this.#database.transaction((sql) => sql.run("delete from agent_history where room = $1", room));
  }

  /** Returns the room's entries, oldest first. */
  async of(room: string): Promise<HistoryEntry[]> {
    const text = "select json from agent_history where room = $1 order by id";
    const rows = await this.#database.read((sql) => sql.all<{ json: string }>(text, room));
    return rows.map(({ json }) => JSON.parse(json));
  }
}
