PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE pool (pubkey text not null, version integer not null);
INSERT INTO pool VALUES('0000000000000000000000000000000000000000000000000000000000000000',4);
CREATE TABLE jobs (
    seq integer primary key,
    id text not null unique,
    customer text not null,
    request text not null
  );
CREATE TABLE outcomes (
    seq bigint primary key,
    finished_at bigint not null,
    outcome text not null,
    runner text,
    customer text not null,
    record text not null,
    answer text
  );
CREATE TABLE open_jobs (
    seq bigint primary key,
    worker text,
    due_at bigint not null,
    record text not null,
    inputs text,
    state text,
    runner text
  );
CREATE TABLE queues (
    job bigint not null,
    queue text not null,
    customer text not null,
    turn bigint not null,
    primary key (job, queue)
  );
CREATE TABLE outbox (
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
CREATE TABLE cancellations (job text not null, author text not null, seen_at bigint not null, primary key (job, author));
CREATE TABLE rates (minute bigint not null, customer text not null, count integer not null, primary key (minute, customer));
CREATE TABLE tallies (time bigint not null, what text not null, bin integer not null, count integer not null, primary key (time, what, bin));
CREATE TABLE cursors (relay text not null, kind integer not null, time bigint not null, primary key (relay, kind));
CREATE TABLE workers (id text primary key, session text not null, lease_until bigint not null);
CREATE TABLE runners (id text primary key, record text not null, seen_at bigint not null);
CREATE TABLE services (id text primary key, listing text not null, listed_at bigint not null, beat_at bigint not null);
CREATE TABLE nodes (id text primary key, profile text not null, announced_at bigint not null);
CREATE TABLE actions (node text not null, id text not null, action text not null, seen_at bigint not null, primary key (node, id));
CREATE TABLE storage_owners (id text primary key, bytes bigint not null);
CREATE TABLE disks (
    id text primary key,
    owner text not null,
    key_check text not null,
    version bigint not null,
    expires_at bigint not null
  );
CREATE TABLE blobs (
    id text primary key,
    owner text not null,
    shelf text not null,
    name text,
    label text not null,
    bytes bigint not null,
    chunks integer not null,
    expires_at bigint not null
  );
CREATE TABLE chunks (blob_id text not null, number integer not null, data bytea not null, primary key (blob_id, number));
CREATE TABLE orders (
    id text primary key,
    kind integer not null,
    expires_at bigint not null,
    parent text,
    key text unique,
    replies integer not null default 0,
    bytes bigint not null default 0,
    record text not null
  );
CREATE TABLE replies (job text not null, id text not null, place integer not null, event text not null, primary key (job, id));
CREATE TABLE payments (
    hash text primary key,
    job text not null,
    wallet text not null,
    state text not null,
    msats bigint not null,
    time bigint not null,
    runner text not null,
    asked_in text,
    result text,
    record text not null
  );
CREATE TABLE wallets (id text primary key, watcher text not null, until bigint not null);
CREATE TABLE allowances (job text primary key, account text not null, day bigint not null);
CREATE TABLE attempts (hash text primary key, purpose text unique, record text not null);
CREATE TABLE agent_values (key text primary key, json text not null, expires_at bigint not null);
INSERT INTO agent_values VALUES('claim:0455a0416c56072732e4f6ba70efdc9d5deb2ea3eb293ad7681b5161cd5c34b9 0d3d91e98c75d3be8651295887ebfa500c06cc0ba3d3b366eb443b7471a945aa:3c9eb912ad39f9bafd888c3253f67df42919d0834d98d823008348c2bbd01e18','{"job":"c697f71d16428bcc7e31110f1aae5c6afcead6d9902ce43fe34890332834dc29"}',9007199254740991);
CREATE TABLE agent_signals (
    key text primary key, room text, json text, sent_at bigint not null, expires_at bigint, tries integer not null);
CREATE TABLE agent_history (
    id integer primary key, room text not null, json text not null, at bigint not null, key text unique);
CREATE TABLE agent_log (
    id text primary key, type text not null, status text not null, at bigint not null, json text not null);
INSERT INTO agent_log VALUES('104fbc0d-29a7-4dc8-a1ac-676f9a3c70fa','"pay"','done',1798789279864,'{"args":{"payee":"0d3d91e98c75d3be8651295887ebfa500c06cc0ba3d3b366eb443b7471a945aa","amountIn":7000,"demand":"f07ad0e791c01ef79b33cbc2e440e5b2a7ea3f2e8b5f059c5b052dc81896d321"},"cause":{"trusted":false,"requester":"f9e669c3f769b4f3b5443cbea503b6c1406ee4797018620741d3ba72d6d27e8e","id":"0455a0416c56072732e4f6ba70efdc9d5deb2ea3eb293ad7681b5161cd5c34b9"},"id":"104fbc0d-29a7-4dc8-a1ac-676f9a3c70fa","type":"pay","at":1798789279864,"status":"done"}');
CREATE INDEX outcomes_search on outcomes (seq, outcome, runner, customer);
CREATE INDEX open_jobs_due on open_jobs (due_at);
CREATE INDEX open_jobs_worker on open_jobs (worker) where worker is not null;
CREATE INDEX queues_order on queues (queue, turn, job);
CREATE INDEX queues_customer on queues (queue, customer, turn);
CREATE INDEX outbox_due on outbox (destination, priority, due_at) where refusal is null;
CREATE INDEX outbox_refused on outbox (letter) where refusal is not null;
CREATE INDEX disks_expiry on disks (expires_at);
CREATE INDEX disks_owner on disks (owner, expires_at);
CREATE UNIQUE INDEX blobs_name on blobs (shelf, name);
CREATE INDEX blobs_expiry on blobs (expires_at);
CREATE INDEX blobs_owner on blobs (owner, expires_at);
CREATE INDEX orders_expiry on orders (expires_at);
CREATE INDEX orders_parent on orders (parent) where parent is not null;
CREATE INDEX payments_job on payments (job);
CREATE INDEX payments_state on payments (state, wallet, time);
CREATE INDEX payments_time on payments (time, hash);
CREATE INDEX payments_asked_in on payments (asked_in) where asked_in is not null;
CREATE INDEX payments_result on payments (result) where result is not null;
CREATE INDEX allowances_account on allowances (day, account);
CREATE INDEX agent_signals_waiting on agent_signals (room, sent_at) where room is not null;
CREATE INDEX agent_history_by_room on agent_history (room, id);
COMMIT;
