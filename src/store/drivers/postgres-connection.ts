import pg from "pg";
import { type Cancel, type Clock, SECOND } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { OutageError, type SqlParameter } from "./database.js";
import { connectionStringsFor } from "./postgres-url.js";

/** How long a statement may go unanswered before we check that the server is still running it. */
export const RESPONSE_TIMEOUT = 5 * SECOND;

/** The SQLSTATEs of a server that is full, unreachable, shutting down, locked or no longer the primary. */
const OUTAGE_CODES = /^(08|53|57|58|25006|25P03|55P03)/;

const NO_ANSWER = "the server does not answer";

/** pg's message, which has no code. */
const NO_TLS = "The server does not support SSL connections";
const SHARED_SESSION =
  "the address is that of a pooler, such as PgBouncer in transaction mode, which shares one session among connections. " +
  "Connect to PostgreSQL directly, or set pool_mode = session";

const SETTINGS = [
  // A frozen or disconnected process must lose its locks before the processes that wait for them time out.
  `idle_in_transaction_session_timeout = ${RESPONSE_TIMEOUT}`,
  `lock_timeout = ${3 * RESPONSE_TIMEOUT}`,
  "tcp_keepalives_idle = 5",
  "tcp_keepalives_interval = 2",
  "tcp_keepalives_count = 3",
  `tcp_user_timeout = ${2 * RESPONSE_TIMEOUT}`,
  "default_transaction_isolation = 'read committed'",
  // A queue is empty one second and long the next, so table statistics mislead the planner. Make it plan each statement
  // once, using indexes.
  "plan_cache_mode = force_generic_plan",
  "enable_seqscan = off",
  "enable_bitmapscan = off",
  "enable_sort = off",
  "jit = off",
];

/** Identifies a session. The server reuses process ids, so the start time is included. */
const SESSION = "pid || ' ' || extract(epoch from backend_start)";
const IS_ACTIVE = `select 1 from pg_stat_activity
  where ${SESSION} = $1 and state = 'active' and wait_event_type is distinct from 'Client'`;

/**
 * One session with the server. Statements are pipelined: each is sent without waiting for earlier replies. A watchdog
 * detects a half-open connection. After a connection failure the object stays broken, and must be replaced.
 */
export class PostgresConnection {
  readonly #client: pg.Client;
  readonly #url: string;
  readonly #clock: Clock;
  readonly #names = new Map<string, string>();
  #session?: string;
  #failure?: OutageError;
  #pending = 0;
  #cancelWatchdog?: Cancel;

  static async open(url: string, clock: Clock): Promise<PostgresConnection> {
    const { first, withoutTls } = connectionStringsFor(url);
    return PostgresConnection.#open(first, clock).catch((error: unknown) => {
      if (withoutTls && messageOf(error) === NO_TLS) return PostgresConnection.#open(withoutTls, clock);
      throw error;
    });
  }

  static async #open(url: string, clock: Clock): Promise<PostgresConnection> {
    const connection = new PostgresConnection(url, clock);
    try {
      await connection.#connect();
      if (await connection.#sharesItsSession()) throw new Error(SHARED_SESSION);
      await connection.script(SETTINGS.map((setting) => `set ${setting}`).join(";"));
      const [own] = await connection.query<{ session: string }>(
        `select ${SESSION} as session from pg_stat_activity where pid = pg_backend_pid()`,
      );
      connection.#session = own?.session;
    } catch (error) {
      throw connection.#fail(error);
    }
    return connection;
  }

  private constructor(url: string, clock: Clock) {
    this.#url = url;
    this.#clock = clock;
    this.#client = new pg.Client({ connectionString: url, fallback_application_name: "openagents", pipeline: true });
    this.#client.setTypeParser(pg.types.builtins.INT8, Number);
    this.#client.setTypeParser(pg.types.builtins.NUMERIC, Number);
    this.#client.on("error", (error) => this.#fail(error));
  }

  get broken(): boolean {
    return this.#failure !== undefined;
  }

  /** Runs one statement, which is prepared on first use. */
  async query<Row>(text: string, parameters: SqlParameter[] = []): Promise<Row[]> {
    const name = this.#names.get(text) ?? `s${this.#names.size}`;
    this.#names.set(text, name);
    // Cork the socket, so that all statements of this tick leave in one packet.
    const { stream } = this.#client.connection;
    stream.cork();
    process.nextTick(() => stream.uncork());
    const values = parameters.map((value) => (Array.isArray(value) ? JSON.stringify(value) : value));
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

  async #connect(): Promise<void> {
    await this.#watch(this.#client.connect());
  }

  /**
   * Detects a pooler in transaction mode, behind which settings, prepared statements and `listen` would reach other
   * clients' sessions. Any pooler makes up the process id that it gives when a client connects. In transaction mode,
   * a connection's real one also changes, or is that of a second connection.
   */
  async #sharesItsSession(): Promise<boolean> {
    const own = await this.#backendPid();
    if (own === Reflect.get(this.#client, "processID")) return false;
    const other = new PostgresConnection(this.#url, this.#clock);
    try {
      await other.#connect();
      return own === (await other.#backendPid()) || own !== (await this.#backendPid());
    } finally {
      await other.close();
    }
  }

  async #backendPid(): Promise<number> {
    return (await this.#watch(this.#client.query("select pg_backend_pid() as pid"))).rows[0].pid;
  }

  async #watch<Result>(answer: Promise<Result>): Promise<Result> {
    if (this.#pending++ === 0) this.#resetWatchdog();
    try {
      return await answer;
    } catch (error) {
      if (this.broken || OUTAGE_CODES.test(sqlStateOf(error))) throw this.#fail(error);
      throw error;
    } finally {
      this.#pending--;
      this.#resetWatchdog();
    }
  }

  #resetWatchdog(): void {
    this.#cancelWatchdog?.();
    this.#cancelWatchdog = undefined;
    if (this.#pending === 0) return;
    const cancel = this.#clock.after(RESPONSE_TIMEOUT, async () => {
      const active = this.#session !== undefined && (await this.#isActive(this.#session));
      if (this.#cancelWatchdog !== cancel) return;
      if (active) this.#resetWatchdog();
      else this.#fail(NO_ANSWER);
    });
    this.#cancelWatchdog = cancel;
  }

  /**
   * Asks over a new connection whether the session is running a statement. That tells a slow one, such as a migration,
   * from a half-open connection.
   */
  async #isActive(session: string): Promise<boolean> {
    const probe = new PostgresConnection(this.#url, this.#clock);
    try {
      await probe.#connect();
      return (await probe.query(IS_ACTIVE, [session])).length > 0;
    } catch (error) {
      probe.#fail(error);
      return false;
    } finally {
      void probe.close();
    }
  }

  #fail(error: unknown): OutageError {
    // When every address of a host name refuses, Node throws an AggregateError that has no message of its own.
    const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
    this.#failure ??= new OutageError(messageOf(cause), { cause });
    this.#client.connection.stream.destroy();
    return this.#failure;
  }
}

/** Whether connecting failed because the server is down, rather than because of the URL, password or certificate. */
export function isServerDown(error: unknown): boolean {
  if (!(error instanceof OutageError)) return false;
  const { cause, message } = error;
  const isSocketError = cause instanceof Error && "syscall" in cause;
  return (
    isSocketError ||
    OUTAGE_CODES.test(sqlStateOf(cause)) ||
    cause === NO_ANSWER ||
    /^Connection terminated/.test(message)
  );
}

/** The SQLSTATE of an error that the server sent. */
export function sqlStateOf(error: unknown): string {
  return (error instanceof pg.DatabaseError && error.code) || "";
}
