import pg from "pg";
import { type Cancel, type Clock, SECOND } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { OutageError, type Parameter } from "./database.js";

/** A server that owes an answer and is silent for this long is taken to be gone. */
export const SILENCE = 10 * SECOND;

/** The SQLSTATEs that say that the server is full, away, shutting down, too slow or no longer the primary. */
const OUTAGE_CODES = /^(08|53|57|58|25006|25P03)/;

const SETTINGS = [
  // A slow statement fails before it passes for silence, and a process that is frozen or cut off loses its locks.
  `statement_timeout = ${SILENCE - 2 * SECOND}`,
  `idle_in_transaction_session_timeout = ${SILENCE / 2}`,
  "tcp_keepalives_idle = 5",
  "tcp_keepalives_interval = 2",
  "tcp_keepalives_count = 3",
  `tcp_user_timeout = ${SILENCE}`,
  "default_transaction_isolation = 'read committed'",
  // A queue is empty one second and long the next, so its statistics mislead. Plans are made once, on indexes.
  "plan_cache_mode = force_generic_plan",
  "enable_seqscan = off",
  "enable_bitmapscan = off",
  "enable_sort = off",
  "jit = off",
];

/** One session with the server. Statements go out without waiting for those before. After a fault it stays broken. */
export class PostgresConnection {
  readonly #client: pg.Client;
  readonly #clock: Clock;
  readonly #names = new Map<string, string>();
  #fault?: OutageError;
  #owed = 0;
  #cancelWatch?: Cancel;

  static async open(url: string, clock: Clock): Promise<PostgresConnection> {
    const connection = new PostgresConnection(url, clock);
    try {
      await connection.#watch(connection.#client.connect());
      await connection.script(SETTINGS.map((setting) => `set ${setting}`).join(";"));
    } catch (error) {
      throw connection.#break(error);
    }
    return connection;
  }

  private constructor(url: string, clock: Clock) {
    this.#clock = clock;
    this.#client = new pg.Client({ connectionString: url, fallback_application_name: "openagents", pipeline: true });
    this.#client.setTypeParser(pg.types.builtins.INT8, Number);
    this.#client.setTypeParser(pg.types.builtins.NUMERIC, Number);
    this.#client.on("error", (error) => this.#break(error));
  }

  get broken(): boolean {
    return this.#fault !== undefined;
  }

  /** Runs one statement, which is prepared the first time. */
  async query<Row>(text: string, values: Parameter[] = []): Promise<Row[]> {
    const name = this.#names.get(text) ?? `s${this.#names.size}`;
    this.#names.set(text, name);
    // All that is asked before the next wait leaves in one packet.
    const { stream } = this.#client.connection;
    stream.cork();
    process.nextTick(() => stream.uncork());
    return (await this.#watch(this.#client.query({ name, text, values }))).rows;
  }

  /** Runs several statements as one transaction. */
  async script(text: string): Promise<void> {
    await this.#watch(this.#client.query(text));
  }

  async listen(channel: string, listener: (payload: string) => void): Promise<void> {
    this.#client.on("notification", ({ payload = "" }) => listener(payload));
    await this.script(`listen ${channel}`);
  }

  async close(): Promise<void> {
    if (!this.broken) await this.#watch(this.#client.end());
  }

  async #watch<Result>(answer: Promise<Result>): Promise<Result> {
    if (this.#owed++ === 0) this.#resetWatch();
    try {
      return await answer;
    } catch (error) {
      if (this.broken || OUTAGE_CODES.test(stateOf(error))) throw this.#break(error);
      throw error;
    } finally {
      this.#owed--;
      this.#resetWatch();
    }
  }

  #resetWatch(): void {
    this.#cancelWatch?.();
    if (this.#owed === 0) return;
    this.#cancelWatch = this.#clock.after(SILENCE, () => this.#break(`no answer for ${SILENCE / SECOND} s`));
  }

  #break(error: unknown): OutageError {
    // When each of a name's addresses refuses, Node's error has no message of its own.
    this.#fault ??= new OutageError(messageOf(error instanceof AggregateError ? error.errors[0] : error));
    this.#client.connection.stream.destroy();
    return this.#fault;
  }
}

/** The SQLSTATE of an error that the server sent. */
export function stateOf(error: unknown): string {
  return (error instanceof pg.DatabaseError && error.code) || "";
}
