import { chmodSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import Libsql from "libsql";
import type { Clock } from "../../base/clock.js";
import { messageOf, SetupError } from "../../base/errors.js";
import { type Database, OutageError, type Sql, type SqlParameter, type SqlTransaction } from "./database.js";
import { SqliteStatements } from "./sqlite-statements.js";

const OUTAGE_CODES = /^SQLITE_(FULL|IOERR|CANTOPEN|NOMEM|READONLY|BUSY)/;

/** Every 16 MiB, not 4: most pages in the log are written again and again, and a checkpoint copies each once. */
const CHECKPOINTS = "pragma wal_autocheckpoint = 4000";
const SNAPSHOT_CHUNK = 256 * 1024;

/** One file, held by one process. */
export class SqliteDatabase implements Database {
  readonly #connection: Libsql.Database;
  readonly #path: string;
  readonly #clock: Clock;
  readonly #statements = new SqliteStatements((text) => this.#connection.prepare(text));
  readonly #sql: Sql = {
    all: async <Row>(text: string, ...parameters: SqlParameter[]) =>
      this.#statements.execute("all", text, parameters) as Row[],
    run: async (text, ...parameters) => void this.#statements.execute("run", text, parameters),
  };
  #turn: Promise<unknown> = Promise.resolve();
  /** It stays open, since a process that closes any handle on a file loses its locks on that file. */
  #file?: Promise<FileHandle>;
  #backingUp = false;
  #closed = false;

  constructor(path: string, clock: Clock) {
    this.#path = path;
    this.#clock = clock;
    try {
      this.#connection = new Libsql(path, { timeout: 0 });
      if (path !== ":memory:") chmodSync(path, 0o600);
      // The exclusive lock is the operating system's, so it goes with the process however that ends.
      this.#connection.exec("pragma locking_mode = exclusive; pragma journal_mode = wal; pragma synchronous = full");
      this.#connection.exec(CHECKPOINTS);
    } catch (error) {
      if (codeOf(error) !== "SQLITE_BUSY") throw new SetupError(`Cannot open ${path}: ${messageOf(error)}.`);
      throw new SetupError(`Another pool or agent is using ${path}. Stop it, or give this one a DATA_DIR of its own.`);
    }
  }

  transaction<Result>(work: (sql: SqlTransaction) => Promise<Result>): Promise<Result> {
    return this.read(async (sql) => {
      await sql.run("begin immediate");
      try {
        const result = await work({ now: this.#clock.now(), broadcast: () => {}, ...sql });
        await sql.run("commit");
        return result;
      } finally {
        if (this.#connection.inTransaction) await sql.run("rollback");
      }
    });
  }

  /** There is one connection, so all work takes turns: a read must not see a transaction that may yet fail. */
  read<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    // libsql aborts the process at some calls on a closed connection.
    if (this.#closed) return Promise.reject(new OutageError("the database is closed"));
    const result = this.#turn.then(() => work(this.#sql));
    this.#turn = result.catch(() => {});
    return result.catch((error: unknown) => {
      throw OUTAGE_CODES.test(codeOf(error)) ? new OutageError(messageOf(error), { cause: error }) : error;
    });
  }

  listen(): void {}

  /** Commits go to the log, and only a checkpoint writes to the file. With those held back, it can be read at leisure. */
  async *snapshot(): AsyncIterable<Uint8Array> {
    await this.read(async () => {
      if (this.#backingUp) throw new SetupError("Another backup is under way. Wait until it is done.");
      this.#connection.exec("pragma wal_checkpoint(truncate); pragma wal_autocheckpoint = 0");
      this.#backingUp = true;
    });
    try {
      this.#file ??= open(this.#path);
      const file = await this.#file;
      for (let position = 0; ; ) {
        this.#requireOpen();
        const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(SNAPSHOT_CHUNK), position });
        this.#requireOpen();
        if (bytesRead === 0) return;
        position += bytesRead;
        yield buffer.subarray(0, bytesRead);
      }
    } finally {
      this.#backingUp = false;
      const resumeCheckpoints = `${CHECKPOINTS}; pragma wal_checkpoint(truncate)`;
      if (!this.#closed) await this.read(async () => void this.#connection.exec(resumeCheckpoints));
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#turn;
    try {
      // libsql keeps the file open until its statements are collected, so the lock is given up by hand.
      this.#connection.exec("pragma journal_mode = delete; pragma locking_mode = normal; pragma schema_version");
    } catch {
      // On a full disk the log stays beside the file, and the next start reads it.
    }
    this.#connection.close();
    await (await this.#file)?.close();
  }

  /** Closing writes the log into the file. */
  #requireOpen(): void {
    if (this.#closed) throw new SetupError("The pool stopped during the backup.");
  }
}

function codeOf(error: unknown): string {
  return error instanceof Error && "code" in error ? String(error.code) : "";
}
