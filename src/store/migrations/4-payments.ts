export const PAYMENTS = `
  create table payments (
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
  create index payments_job on payments (job);
  create index payments_state on payments (state, wallet, time);
  create index payments_time on payments (time, hash);
  create index payments_asked_in on payments (asked_in) where asked_in is not null;
  create index payments_result on payments (result) where result is not null;

  create table wallets (id text primary key, watcher text not null, until bigint not null);
  create table allowances (job text primary key, account text not null, day bigint not null);
  create index allowances_account on allowances (day, account);

  create table attempts (hash text primary key, purpose text unique, record text not null)
`;
