import type { HashedEvent, NostrEvent } from "../../nostr/event.js";
import type { Sql, SqlRows } from "../drivers/database.js";

/**
 * What the outbox sends: an event of ours, which is signed when it is sent; a signed event; or, to webhooks, a job's
 * state.
 */
export type OutboxItem = HashedEvent | NostrEvent | { id: string; job: object };

/** One outbox message for one destination. Its events are sent in order, each after the one before was accepted. */
export interface OutboxRow {
  /** The message's id, which is the id of its first event. `letter` is the name of the column. */
  letter: string;
  destination: string;
  events: OutboxItem[];
  /** Lower numbers are sent first. */
  priority: number;
  expiresAt: number;
}

export interface NewOutboxRow extends OutboxRow {
  dueAt: number;
  /** The job whose result this is. If every destination refuses it, the customer gets an error instead. */
  job?: string;
  /** How many destinations the message has, and so how many rows. */
  copies: number;
}

type RowKey = Pick<OutboxRow, "letter" | "destination">;

/** A redundant condition, without which PostgreSQL scans the whole outbox. */
const AMONG_MESSAGES = "outbox.letter = any(array(select letter from json_to_recordset($1) as k (letter text)))";

function toSqlRows(rows: (OutboxRow & { dueAt: number })[]): SqlRows {
  return rows.map(({ events, dueAt, expiresAt, ...rest }) => ({
    events: JSON.stringify(events),
    due_at: dueAt,
    expires_at: expiresAt,
    ...rest,
  }));
}

/**
 * The rows of the transactional outbox. A row that is being sent is leased: its `due_at` is moved into the future, so
 * that no other process sends it meanwhile.
 */
export class OutboxTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async add(rows: NewOutboxRow[]): Promise<void> {
    await this.#sql.run(
      `insert into outbox (letter, destination, events, priority, due_at, expires_at, job, copies)
       select letter, destination, events, priority, due_at, expires_at, job, copies from json_to_recordset($1) as r (
         letter text, destination text, events text, priority integer, due_at bigint, expires_at bigint, job text,
         copies integer)
       where true on conflict do nothing`,
      toSqlRows(rows),
    );
  }

  /**
   * Leases up to `limit` of a destination's due rows until the time `until`, and returns them, the most urgent first.
   */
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
    const leased = rows.map((row): OutboxRow => ({ ...row, events: JSON.parse(row.events) }));
    return leased.sort((a, b) => a.priority - b.priority || a.expiresAt - b.expiresAt);
  }

  async remove(rows: RowKey[]): Promise<void> {
    await this.#sql.run(
      `delete from outbox where (letter, destination) in (
         select letter, destination from json_to_recordset($1) as r (letter text, destination text))
       and ${AMONG_MESSAGES}`,
      rows.map(({ letter, destination }) => ({ letter, destination })),
    );
  }

  /** Stores the events that each row has still to send, and when to try again. */
  async postpone(rows: (OutboxRow & { dueAt: number })[]): Promise<void> {
    await this.#sql.run(
      `update outbox set events = r.events, priority = r.priority, due_at = r.due_at
       from json_to_recordset($1) as r (
         letter text, destination text, events text, priority integer, due_at bigint)
       where outbox.letter = r.letter and outbox.destination = r.destination and ${AMONG_MESSAGES}`,
      toSqlRows(rows),
    );
  }

  /**
   * Records that a destination has refused a message permanently. A result's row is kept, to find out whether every
   * destination refuses it. Any other row is deleted.
   */
  async markRefused({ letter, destination }: RowKey, reason: string): Promise<void> {
    const thisRow = "letter = $1 and destination = $2";
    await this.#sql.run(`delete from outbox where ${thisRow} and job is null`, letter, destination);
    await this.#sql.run(
      `update outbox set refusal = $3, events = '[]' where ${thisRow}`,
      letter,
      destination,
      JSON.stringify(reason),
    );
  }

  /** Deletes the results that every destination has refused. Returns a relay's reason for each, by job id. */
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

  /** Returns the jobs whose results have expired without any destination accepting them. Call it before `prune`. */
  async expiringUndelivered(now: number): Promise<string[]> {
    // Once a destination has accepted the result, its row is gone or has a priority above 0.
    const rows = await this.#sql.all<{ job: string }>(
      `select max(job) as job from outbox where expires_at <= $1 and job is not null and priority = 0
       group by letter having count(*) = max(copies)`,
      now,
    );
    return rows.map(({ job }) => job);
  }

  /** Deletes the expired rows. Returns how many of them were still unsent, by destination. */
  async prune(now: number): Promise<{ destination: string; count: number }[]> {
    const unsent = await this.#sql.all<{ destination: string; count: number }>(
      "select destination, count(*) as count from outbox where refusal is null and expires_at <= $1 group by destination",
      now,
    );
    await this.#sql.run("delete from outbox where expires_at <= $1", now);
    return unsent;
  }
}
