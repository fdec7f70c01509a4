import type { HashedEvent, NostrEvent } from "../../nostr/event.js";
import type { Sql, SqlRows } from "../drivers/database.js";

/** An event of ours, which is signed on its way out; another's, signed already; or, for webhooks, a job's state. */
export type OutboxItem = HashedEvent | NostrEvent | { id: string; job: object };

/** One destination's copy of a letter: events that it is to get in order, each once it has the one before. */
export interface OutboxRow {
  /** The id of the letter's first event. */
  letter: string;
  destination: string;
  events: OutboxItem[];
  /** Lower goes first. */
  priority: number;
  expiresAt: number;
}

export interface NewOutboxRow extends OutboxRow {
  dueAt: number;
  /** The job whose result this is. Its customer is told if every destination refuses it. */
  job?: string;
  /** How many destinations the letter has. */
  copies: number;
}

type RowKey = Pick<OutboxRow, "letter" | "destination">;

/** It changes no result, but without it PostgreSQL reads the whole outbox. */
const AMONG_MESSAGES = "outbox.letter = any(array(select letter from json_to_recordset($1) as k (letter text)))";

function toSqlRows(copies: (OutboxRow & { dueAt: number })[]): SqlRows {
  return copies.map(({ events, dueAt, expiresAt, ...copy }) => ({
    events: JSON.stringify(events),
    due_at: dueAt,
    expires_at: expiresAt,
    ...copy,
  }));
}

/** The outbox's rows. One that is being sent has its `due_at` moved on, so that no other process sends it meanwhile. */
export class OutboxTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async add(copies: NewOutboxRow[]): Promise<void> {
    await this.#sql.run(
      `insert into outbox (letter, destination, events, priority, due_at, expires_at, job, copies)
       select letter, destination, events, priority, due_at, expires_at, job, copies from json_to_recordset($1) as r (
         letter text, destination text, events text, priority integer, due_at bigint, expires_at bigint, job text,
         copies integer)
       where true on conflict do nothing`,
      toSqlRows(copies),
    );
  }

  async lease(destination: string, now: number, until: number, limit: number): Promise<OutboxRow[]> {
    const rows = await this.#sql.all<Omit<OutboxRow, "events"> & { events: string }>(
      `update outbox set due_at = $3 where destination = $1 and letter in (
         select letter from outbox where destination = $1 and refusal is null and due_at <= $2
         order by priority, due_at limit $4 for update skip locked)
       returning letter, destination, events, priority, expires_at as "expiresAt"`,
      destination,
      now,
      until,
      limit,
    );
    const copies = rows.map((row): OutboxRow => ({ ...row, events: JSON.parse(row.events) }));
    return copies.sort((a, b) => a.priority - b.priority || a.expiresAt - b.expiresAt);
  }

  async remove(copies: RowKey[]): Promise<void> {
    await this.#sql.run(
      `delete from outbox where (letter, destination) in (
         select letter, destination from json_to_recordset($1) as r (letter text, destination text))
       and ${AMONG_MESSAGES}`,
      copies.map(({ letter, destination }) => ({ letter, destination })),
    );
  }

  /** Stores what is left of each copy, to be sent at its time. */
  async postpone(copies: (OutboxRow & { dueAt: number })[]): Promise<void> {
    await this.#sql.run(
      `update outbox set events = r.events, priority = r.priority, due_at = r.due_at
       from json_to_recordset($1) as r (
         letter text, destination text, events text, priority integer, due_at bigint)
       where outbox.letter = r.letter and outbox.destination = r.destination and ${AMONG_MESSAGES}`,
      toSqlRows(copies),
    );
  }

  /** A refused result is remembered until it is known whether every destination refuses it. */
  async markRefused({ letter, destination }: RowKey, reason: string): Promise<void> {
    const copy = "letter = $1 and destination = $2";
    await this.#sql.run(`delete from outbox where ${copy} and job is null`, letter, destination);
    await this.#sql.run(
      `update outbox set refusal = $3, events = '[]' where ${copy}`,
      letter,
      destination,
      JSON.stringify(reason),
    );
  }

  /** Removes the results that every destination has refused, and gives a reason for each one's job. */
  async takeUndeliverable(): Promise<Map<string, string>> {
    const rows = await this.#sql.all<{ job: string; refusal: string }>(
      `delete from outbox where refusal is not null and letter in (
         select letter from outbox where refusal is not null group by letter having count(*) = max(copies))
       returning job, refusal`,
    );
    return new Map(rows.map(({ job, refusal }) => [job, JSON.parse(refusal)]));
  }

  async destinationsDue(now: number): Promise<string[]> {
    const rows = await this.#sql.all<{ destination: string }>(
      "select distinct destination from outbox where refusal is null and due_at <= $1",
      now,
    );
    return rows.map(({ destination }) => destination);
  }

  /** Ends every lease. Sending an event twice does no harm, so this is safe while other processes run. */
  async releaseLeases(now: number): Promise<void> {
    await this.#sql.run("update outbox set due_at = $1 where refusal is null and due_at > $1", now);
  }

  /** The jobs whose results are about to be given up with no destination having taken them. */
  async expiringUndelivered(now: number): Promise<string[]> {
    // Once a destination has the result, what is left of its copy has a later priority.
    const rows = await this.#sql.all<{ job: string }>(
      `select max(job) as job from outbox where expires_at <= $1 and job is not null and priority = 0
       group by letter having count(*) = max(copies)`,
      now,
    );
    return rows.map(({ job }) => job);
  }

  /** Gives how many copies were given up unsent, by destination. */
  async prune(now: number): Promise<{ destination: string; count: number }[]> {
    const unsent = await this.#sql.all<{ destination: string; count: number }>(
      "select destination, count(*) as count from outbox where refusal is null and expires_at <= $1 group by destination",
      now,
    );
    await this.#sql.run("delete from outbox where expires_at <= $1", now);
    return unsent;
  }
}
