import type { JobHandle } from "../../client/job-handle.js";
import type { Database } from "../../store/drivers/database.js";
import type { ActionOutcome, Cause } from "../core/action.js";

/**
 * One action in an agent's log. One that a crash interrupted is never run again: at the next start it is marked
 * `failed` or, if it had requested a job, that job is resumed.
 *
 * @example
 * ```ts
 * import type { AgentRuntime, LogEntry } from "openagents-node/agent";
 *
 * declare const runtime: AgentRuntime;
 * const entries: LogEntry[] = await runtime.store.log.list({ status: "done", limit: 10 });
 * for (const { type, msats = 0 } of entries) console.log(type, msats);
 * ```
 */
export interface LogEntry {
  /** The id by which the owner approves or refuses it. */
  id: string;
  /** The action's type. */
  type: string;
  /** The arguments that it was called with. */
  args: unknown;
  /** Why the agent was acting, and for whom. */
  cause: Cause;
  /** When it was asked for, in milliseconds since the Unix epoch. */
  at: number;
  /** How far it has got. `waiting` means that it needs the owner's approval. */
  status: ActionOutcome["status"] | "approved" | "running";
  /** What its handler returned. */
  result?: unknown;
  /** Why it is waiting, was refused or failed. */
  reason?: string;
  /** What it paid in millisats, fees included. */
  msats?: number;
  /** The most that it may pay, in millisats, as the model and the owner were told. */
  price?: number;
  /** Whether the owner approved it. */
  approved?: boolean;
  /**
   * The job that it is waiting for.
   * @internal
   */
  job?: JobHandle;
  /**
   * Set while an outcome that no caller awaits has yet to be passed on.
   * @internal
   */
  unreported?: boolean;
}

/** The log of an agent's actions. Each is written here before it runs. */
export class ActionLog {
  readonly #database: Database;

  /** @internal */
  constructor(database: Database) {
    this.#database = database;
  }

  /** @internal */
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

  /**
   * Changes an entry's status atomically, and returns the entry if it had the status `from`. So only one of several
   * callers succeeds.
   * @internal
   */
  async move(id: string, from: LogEntry["status"], to: LogEntry["status"]): Promise<LogEntry | undefined> {
    const text = "update agent_log set status = $3 where id = $1 and status = $2 returning status, json";
    return (await this.#database.transaction((sql) => sql.all<Row>(text, id, from, to))).map(toEntry)[0];
  }

  /**
   * Returns the last action that was asked for because of this event.
   * @internal
   */
  async lastCausedBy(id: string): Promise<LogEntry | undefined> {
    const text = "select status, json from agent_log where json ->> '$.cause.id' = $1 order by rowid desc limit 1";
    return (await this.#database.read((sql) => sql.all<Row>(text, id))).map(toEntry)[0];
  }

  /**
   * Returns the entries that are still running or unreported. At a start, those are what the last process left.
   * @internal
   */
  async unfinished(): Promise<LogEntry[]> {
    const text = "select status, json from agent_log where status = 'running' or json ->> 'unreported' order by rowid";
    return (await this.#database.read((sql) => sql.all<Row>(text))).map(toEntry);
  }

  /** Returns the entries that match every given field, newest first. The default `limit` is 100. */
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

/** The outcome of an entry that has one. */
export function outcomeOf({ id, status, result, reason = "" }: LogEntry): ActionOutcome {
  if (status === "done") return { id, status, result };
  return { id, status: status === "failed" || status === "refused" ? status : "waiting", reason };
}
