// The index `outcomes_search` starts with `seq`, so that a finished job only appends to it. An operator's search reads
// this index instead of the wide rows.
export const JOBS = `
  create table jobs (
    seq bigserial primary key,
    id text not null unique,
    customer text not null,
    request text not null
  );

  create table outcomes (
    seq bigint primary key,
    finished_at bigint not null,
    outcome text not null,
    runner text,
    customer text not null,
    record text not null,
    answer text
  );
  create index outcomes_search on outcomes (seq, outcome, runner, customer);

  create table open_jobs (
    seq bigint primary key,
    worker text,
    due_at bigint not null,
    record text not null,
    inputs text,
    state text,
    runner text
  );
  create index open_jobs_due on open_jobs (due_at);
  create index open_jobs_worker on open_jobs (worker) where worker is not null;

  create table queues (
    job bigint not null,
    queue text not null,
    customer text not null,
    turn bigint not null,
    primary key (job, queue)
  );
  create index queues_order on queues (queue, turn, job);
  create index queues_customer on queues (queue, customer, turn);

  create table outbox (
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
  create index outbox_due on outbox (destination, priority, due_at) where refusal is null;
  create index outbox_refused on outbox (letter) where refusal is not null;

  create table cancellations (job text not null, author text not null, seen_at bigint not null, primary key (job, author));
  create table rates (minute bigint not null, customer text not null, count integer not null, primary key (minute, customer));
  create table tallies (time bigint not null, what text not null, bin integer not null, count integer not null, primary key (time, what, bin));
  create table cursors (relay text not null, kind integer not null, time bigint not null, primary key (relay, kind));
  create table workers (id text primary key, session text not null, lease_until bigint not null);
  create table runners (id text primary key, record text not null, seen_at bigint not null);
  create table services (id text primary key, listing text not null, listed_at bigint not null, beat_at bigint not null);
  create table nodes (id text primary key, profile text not null, announced_at bigint not null);
  create table actions (node text not null, id text not null, action text not null, seen_at bigint not null, primary key (node, id))
`;
