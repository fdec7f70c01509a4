import { randomUUID } from "node:crypto";
import { type Clock, repeat, SECOND } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { retry } from "../../base/retry.js";
import {
  type BroadcastListener,
  type Database,
  OutageError,
  type Sql,
  type SqlParameter,
  type SqlTransaction,
} from "./database.js";
import { isServerDown, PostgresConnection, sqlStateOf } from "./postgres-connection.js";
import { ReconnectingConnection } from "./reconnecting-connection.js";

/**
 * Rejects an unescaped @, /, ? or # in the password, part of which would be parsed as the address and shown in errors.
 */
const URL_FORM = /^postgres(ql)?:\/\/[^/?#]*([/?][^@#]*)?$/i;
const DEADLOCK = "40P01";
const CHANNEL = "openagents";
/** PostgreSQL refuses a notification of 8000 bytes or more. This leaves room for the sender's id. */
const MAX_PAYLOAD = 7900;
const PROBE_INTERVAL = 2 * SECOND;

const SET_UP = `
  select pg_advisory_xact_lock(hashtext('openagents commits'));
  create table if not exists commits (process text primary key, number bigint not null, at timestamptz not null);
  delete from commits where at < now() - interval '30 days'`;

/**
 * Makes a retried transaction commit exactly once. Each transaction first writes its number into its process's row. If
 * the reply to a commit is lost, the retry waits on that row until the earlier attempt has ended, and gets no row back
 * if that attempt committed.
 */
const RECORD_TRANSACTION = `
  insert into commits values ($1, $2, now())
  on conflict (process) do update set number = excluded.number, at = excluded.at where commits.number <> excluded.number
  returning floor(extract(epoch from clock_timestamp()) * 1000) as now`;

/**
 * `pg_restore` creates each table anew, in a new database or on a new server. A recovery to a point in time, and the
 * promotion of a standby, begin a new timeline.
 */
const INSTANCE = `
  select concat_ws(' ', system_identifier, timeline_id, oid, 'commits'::regclass::oid) as name,
    exists (select from commits where at > pg_postmaster_start_time()) as uninterrupted
  from pg_control_system(), pg_control_checkpoint(), pg_database where datname = current_database()`;

/** A standby may yet catch up, and takes no writes until it is promoted. */
const HAS_COMMIT =
  "select where pg_is_in_recovery() or exists (select from commits where process = $1 and number >= $2)";
const ROLLED_BACK =
  "PostgreSQL has lost this pool's last commits, as after a snapshot is rolled back or a standby that lagged is promoted. " +
  "The pool stops. Start it again, and it looks on its relays for what it has answered since.";

type Work<Result> = (sql: SqlTransaction) => Promise<Result>;

interface Attempt<Result> {
  work: Work<Result>;
  number: number;
  /** What the work returned when it last ran. It is the result if that run turns out to have committed. */
  result?: Result;
}

/**
 * The PostgreSQL driver, for a database that any number of processes share. Each process has one connection for
 * transactions, and one for reads and notifications.
 */
export class PostgresDatabase implements Database {
  uninterrupted?: boolean;
  readonly rolledBack: Promise<SetupError>;
  readonly #process = randomUUID();
  readonly #log: Logger;
  readonly #writer: ReconnectingConnection;
  readonly #reader: ReconnectingConnection;
  readonly #closing = new AbortController();
  #listener?: BroadcastListener;
  #instance = "";
  #transactions = 0;
  #lastCommitted = 0;
  #unfinished?: Attempt<unknown>;

  static async open(url: string, clock: Clock, log: Logger): Promise<PostgresDatabase> {
    if (!URL_FORM.test(url)) {
      throw new SetupError(
        "The database's URL must look like postgres://user:password@host:5432/name. " +
          "In the password, write @ as %40, / as %2F, ? as %3F and # as %23.",
      );
    }
    const database = new PostgresDatabase(url, clock, log);
    try {
      await database.#setUp();
    } catch (error) {
      await database.close();
      const message = `Cannot use PostgreSQL: ${messageOf(error)}. Check the database's URL and its server.`;
      throw new SetupError(message, { cause: error });
    }
    // An idle connection can die unnoticed, and notifications would stop. The probe makes it reconnect. Its errors are
    // ignored, because `Store` reports outages.
    void repeat(clock, PROBE_INTERVAL, database.#closing.signal, () =>
      database.read((sql) => sql.run("select 1")).catch(() => {}),
    );
    return database;
  }

  /** Like `open`, but waits for a server that is down, since the pool and the server may be starting together. */
  static openWhenUp(url: string, clock: Clock, log: Logger): Promise<PostgresDatabase> {
    return retry(clock, () => PostgresDatabase.open(url, clock, log), {
      when(error, failures) {
        if (!(error instanceof SetupError && isServerDown(error.cause))) return false;
        if (failures === 1) log.error(`${error.message} The pool waits, and starts once it can connect.`);
        return true;
      },
    });
  }

  private constructor(url: string, clock: Clock, log: Logger) {
    this.#log = log;
    let onRolledBack: (error: SetupError) => void;
    this.rolledBack = new Promise((resolve) => (onRolledBack = resolve));
    this.#writer = new ReconnectingConnection(async () => {
      const connection = await PostgresConnection.open(url, clock);
      if (!(await this.#hasLostCommits(connection))) return connection;
      await connection.close();
      onRolledBack(new SetupError(ROLLED_BACK));
      throw new OutageError("it has lost commits");
    });
    this.#reader = new ReconnectingConnection(async () => {
      const connection = await PostgresConnection.open(url, clock);
      await connection.listen(CHANNEL, (payload) => this.#onNotification(payload));
      this.#listener?.onReconnect();
      return connection;
    });
  }

  async transaction<Result>(work: Work<Result>): Promise<Result> {
    if (this.#unfinished?.work !== work) this.#unfinished = { work, number: ++this.#transactions };
    const attempt = this.#unfinished as Attempt<Result>;
    for (;;) {
      const connection = await this.#writer.connection();
      try {
        await this.#run(connection, attempt);
        this.#unfinished = undefined;
        this.#lastCommitted = attempt.number;
        return attempt.result as Result;
      } catch (error) {
        if (!connection.broken) await connection.query("rollback");
        if (sqlStateOf(error) !== DEADLOCK) throw error;
        this.#log.debug("A transaction deadlocked with another process, and is run again.");
      }
    }
  }

  async read<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    const connection = await this.#reader.connection();
    return work({
      all: (text, ...parameters) => connection.query(text, parameters),
      run: async (text, ...parameters) => void (await connection.query(text, parameters)),
    });
  }

  listen(listener: BroadcastListener): void {
    this.#listener = listener;
  }

  async instance(): Promise<string> {
    return this.#instance;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([this.#writer.close(), this.#reader.close()]);
  }

  async #setUp(): Promise<void> {
    const connection = await this.#reader.connection();
    const [row] = await connection.query<{ server_encoding: string }>("show server_encoding");
    if (row?.server_encoding !== "UTF8")
      throw new Error(`the database's encoding is ${row?.server_encoding}, not UTF8`);
    await connection.script(SET_UP);
    const [instance] = await connection.query<{ name: string; uninterrupted: boolean }>(INSTANCE);
    this.#instance = instance?.name ?? "";
    this.uninterrupted = instance?.uninterrupted;
  }

  async #hasLostCommits(connection: PostgresConnection): Promise<boolean> {
    return (
      this.#lastCommitted > 0 && (await connection.query(HAS_COMMIT, [this.#process, this.#lastCommitted])).length === 0
    );
  }

  async #run<Result>(connection: PostgresConnection, attempt: Attempt<Result>): Promise<void> {
    // `run` does not wait for its reply, so a write costs no round trip. The next `all` throws the first failure.
    const pending: Promise<unknown>[] = [];
    const send = <Row>(text: string, parameters?: SqlParameter[]): Promise<Row[]> => {
      const reply = connection.query<Row>(text, parameters);
      reply.catch(() => {});
      pending.push(reply);
      return reply;
    };
    const all = async <Row>(text: string, ...parameters: SqlParameter[]): Promise<Row[]> => {
      const reply = send<Row>(text, parameters);
      await Promise.all(pending.splice(0));
      return reply;
    };

    void send("begin");
    const [recorded] = await all<{ now: number }>(RECORD_TRANSACTION, this.#process, attempt.number);
    if (recorded) {
      const messages: string[] = [];
      attempt.result = await attempt.work({
        all,
        run: async (text, ...parameters) => void send(text, parameters),
        now: recorded.now,
        broadcast: (message) => messages.push(message),
      });
      for (const payload of pack(messages)) void send("select pg_notify($1, $2)", [CHANNEL, this.#process + payload]);
    }
    await all("commit");
  }

  #onNotification(payload: string): void {
    const [sender, ...messages] = payload.split("\n");
    if (sender !== this.#process) for (const message of messages) this.#listener?.onMessage(message);
  }
}

/**
 * Packs messages into as few notification payloads as possible, each message after a line break. A message that is too
 * large is dropped: the other processes find the change when they next poll.
 */
function pack(messages: string[]): string[] {
  const payloads: string[] = [];
  let room = 0;
  for (const message of messages) {
    const size = Buffer.byteLength(message) + 1;
    if (size > MAX_PAYLOAD) continue;
    const start = size > room ? "" : payloads.pop();
    payloads.push(`${start}\n${message}`);
    room = (start ? room : MAX_PAYLOAD) - size;
  }
  return payloads;
}
