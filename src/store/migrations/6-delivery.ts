/**
 * An outbox row now names a job only while the job's result is undelivered. Before, a result counted as delivered when
 * fewer than `copies` of its rows still had priority 0. A refusal, which was a JSON string, gains its cause.
 */
export const DELIVERY = `
  alter table outbox add column failures integer not null default 0;
  alter table outbox add column duration bigint;
  alter table outbox add column billed integer not null default 0;
  alter table outbox add column unless_held text;
  create table outbox_items (id text primary key, item text not null);
  create index outbox_delayed on outbox (job) where job is not null and failures > 0;

  update outbox set job = null where job is not null and letter not in (
    select letter from outbox where job is not null and priority = 0 group by letter having count(*) = max(copies));
  update outbox set billed = 1 where job in (select job from payments);
  update outbox set refusal = '{"cause":"refused","reason":' || refusal || '}' where refusal is not null
`;
