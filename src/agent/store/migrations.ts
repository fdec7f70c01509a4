import type { Migrations } from "../../store/migrations/migrate.js";

/**
 * Release 0.1.0 made these same tables but stored no version, so each statement says `if not exists`. Its files also
 * have the rest of the pool's tables, which are empty and are left alone.
 *
 * `outbox` must keep the columns that `OutboxTable` uses. It is written out here, and not shared with the pool's
 * migrations, because each schema's history is fixed once it is released.
 */
const TABLES = `
  create table if not exists agent_values (key text primary key, json text not null, expires_at bigint not null);

  create table if not exists agent_signals (
    key text primary key, room text, json text, sent_at bigint not null, expires_at bigint, tries integer not null);
  create index if not exists agent_signals_waiting on agent_signals (room, sent_at) where room is not null;

  create table if not exists agent_history (
    id integer primary key, room text not null, json text not null, at bigint not null, key text unique);
  create index if not exists agent_history_by_room on agent_history (room, id);

  create table if not exists agent_log (
    id text primary key, type text not null, status text not null, at bigint not null, json text not null);

  create table if not exists outbox (
    letter text not null,
    destination text not null,
    events text not null,
    priority integer not null,
    due_at bigint not null,
    expires_at bigint not null,
    job text,
    copies integer not null,
    refusal text,
    primary key (letter, destination)
  );
  create index if not exists outbox_due on outbox (destination, priority, due_at) where refusal is null;
  create index if not exists outbox_refused on outbox (letter) where refusal is not null`;

/** What the outbox needs to back off for one event, and to store a large event once. */
const OUTBOX_ITEMS = `
  alter table outbox add column failures integer not null default 0;
  alter table outbox add column duration bigint;
  alter table outbox add column billed integer not null default 0;
  alter table outbox add column unless_held text;
  create table outbox_items (id text primary key, item text not null)`;

export const AGENT_MIGRATIONS: Migrations = [TABLES, OUTBOX_ITEMS];
