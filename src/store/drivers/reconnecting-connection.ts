import { OutageError } from "./database.js";
import type { PostgresConnection } from "./postgres-connection.js";

/** Holds one PostgreSQL connection. Once that has broken, the next caller opens a new one. */
export class ReconnectingConnection {
  readonly #open: () => Promise<PostgresConnection>;
  #current?: PostgresConnection;
  #opening?: Promise<PostgresConnection>;
  #closed = false;

  constructor(open: () => Promise<PostgresConnection>) {
    this.#open = open;
  }

  async connection(): Promise<PostgresConnection> {
    if (this.#closed) throw new OutageError("it has been closed");
    if (this.#current && !this.#current.broken) return this.#current;
    this.#opening ??= this.#open().finally(() => {
      this.#opening = undefined;
    });
    this.#current = await this.#opening;
    return this.#current;
  }

  async close(): Promise<void> {
    this.#closed = true;
    const opened = await this.#opening?.catch(() => undefined);
    await (opened ?? this.#current)?.close();
  }
}
