export const ORDERS = `
  create table orders (
    id text primary key,
    kind integer not null,
    expires_at bigint not null,
    parent text,
    key text unique,
    replies integer not null default 0,
    bytes bigint not null default 0,
    record text not null
  );
  create index orders_expiry on orders (expires_at);
  create index orders_parent on orders (parent) where parent is not null;

  create table replies (job text not null, id text not null, place integer not null, event text not null, primary key (job, id))
`;
