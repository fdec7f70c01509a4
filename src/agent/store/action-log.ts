import type { Database } from "../../store/drivers/database.js";
import type { ActionOutcome, Cause } from "../core/action.js";

/** One action that was asked for. One that a crash cut short stays `running`, and is never run again. */
export interface LogEntry {
  /** What the owner approves or refuses it by. */
  id: string;
  type: string;
  args: unknown;
  cause: Cause;
  at: number;
  status: ActionOutcome["status"] | "approved" | "running";
  result?: unknown;
  reason?: string;
  /** What it paid, fees included. */
  msats?: number;
}

/** Every action, written before it runs. */
export class ActionLog {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  save(entry: LogEntry): Promise<void> {
    const { id, type, status, at } = entry;
    return this.#database.transaction((sql) =>
      sql.run(
        `insert into agent_log values ($1, $2, $3, $4, $5)
         on conflict (id) do update set status = excluded.status, json = excluded.json`,
        id,
        JSON.stringify(type),
        status,
        at,
        JSON.stringify(entry),
      ),
    );
  }

  /** Gives the entry if it had the first status. Of several callers, only one moves it. */
  async move(id: string, from: LogEntry["status"], to: LogEntry["status"]): Promise<LogEntry | undefined> {
    const text = "update agent_log set status = $3 where id = $1 and status = $2 returning status, json";
    return (await this.#database.transaction((sql) => sql.all<Row>(text, id, from, to))).map(toEntry)[0];
  }

  /** Whether any action was asked for because of this event. */
  async hasCause(id: string): Promise<boolean> {
    const text = "select 1 from agent_log where json ->> '$.cause.id' = $1 limit 1";
    return (await this.#database.read((sql) => sql.all(text, id))).length > 0;
  }

  /** Newest first. */
  async list(filter: Partial<Pick<LogEntry, "id" | "type" | "status">> & { limit?: number } = {}): Promise<LogEntry[]> {
    const { id = null, type, status = null, limit = 100 } = filter;
    const text = `select status, json from agent_log where ($1 is null or type = $1) and ($2 is null or status = $2)
                  and ($4 is null or id = $4) order by rowid desc limit $3`;
    const rows = await this.#database.read((sql) =>
      sql.all<Row>(text, JSON.stringify(type) ?? null, status, limit, id),
    );
    return rows.map(toEntry);
  }
}

type Row = Pick<LogEntry, "status"> & { json: string };

function toEntry({ status, json }: Row): LogEntry {
  return { ...JSON.parse(json), status };
}
