export const UPKEEP = `
  create table clock (id integer primary key, time bigint not null);
  create table processes (id text primary key, seen_at bigint not null);
  alter table cancellations add column named integer not null default 1;
  alter table jobs add column refused integer;
  create index jobs_refused on jobs (seq) where refused is not null
`;
