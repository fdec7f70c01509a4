import type { NostrEvent } from "../../nostr/event.js";
import type { Sql, SqlParameter, SqlRows } from "../drivers/database.js";
import type { JobOrigin } from "./job-record.js";

/**
 * A request that the pool sent as a customer. Its text is only in the event, so an encrypted request stays encrypted
 * here.
 */
export interface OutgoingRequest {
  event: NostrEvent;
  /** The node that asked for it, or that has since taken over its parent job. */
  node: string;
  /** The provider that it names. If unset, any provider may answer. */
  provider?: string;
  origin: JobOrigin;
  expiresAt: number;
  /** How many times its parent job had been retried when it was sent. */
  retries: number;
  cancelled?: boolean;
}

/** A request, with the number and total size of its stored replies. */
export interface LockedRequest {
  request: OutgoingRequest;
  replies: number;
  bytes: number;
}

/** A reply to store. `job` is its request's id, `place` its position among the replies, and `event` its JSON. */
export interface NewReply {
  job: string;
  id: string;
  place: number;
  event: string;
  bytes: number;
}

/** The requests that the pool sent, in the table `orders`, and the events that answer them, in `replies`. */
export class OutgoingRequestTable {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /**
   * `key` is an idempotency key, by which a re-run of the parent job finds this request. An earlier request with that
   * key must first be made to `forgetKey`.
   */
  async add(request: OutgoingRequest, key?: string): Promise<void> {
    await this.#sql.run(
      "insert into orders (id, kind, expires_at, parent, key, record) values ($1, $2, $3, $4, $5, $6)",
      request.event.id,
      request.event.kind,
      request.expiresAt,
      request.origin.ancestors.at(-1) ?? null,
      key ?? null,
      JSON.stringify(request),
    );
  }

  async forgetKey(key: string): Promise<void> {
    await this.#sql.run("update orders set key = null where key = $1", key);
  }

  async update(request: OutgoingRequest): Promise<void> {
    await this.#sql.run("update orders set record = $2 where id = $1", request.event.id, JSON.stringify(request));
  }

  async find(ids: string[]): Promise<OutgoingRequest[]> {
    if (ids.length === 0) return [];
    return this.#where("id = any(array(select id from json_to_recordset($1) as r (id text)))", rowsOf(ids));
  }

  childrenOf(parents: string[]): Promise<OutgoingRequest[]> {
    return this.#where("parent = any(array(select id from json_to_recordset($1) as r (id text)))", rowsOf(parents));
  }

  async withKey(key: string): Promise<OutgoingRequest | undefined> {
    return (await this.#where("key = $1", key))[0];
  }

  /** Returns the kinds of the requests that expire after the time. */
  async kindsAfter(time: number): Promise<number[]> {
    const rows = await this.#sql.all<{ kind: number }>("select distinct kind from orders where expires_at > $1", time);
    return rows.map(({ kind }) => kind);
  }

  /** Locks the requests with these ids, and returns them by id. */
  async lock(ids: string[]): Promise<Map<string, LockedRequest>> {
    const rows = await this.#sql.all<{ id: string; record: string; replies: number; bytes: number }>(
      `select id, record, replies, bytes from orders
       where id = any(array(select id from json_to_recordset($1) as r (id text))) order by id for update`,
      rowsOf(ids),
    );
    return new Map(rows.map(({ id, record, replies, bytes }) => [id, { request: JSON.parse(record), replies, bytes }]));
  }

  /** Stores replies to locked requests, and returns those that were not stored before. */
  async addReplies<Reply extends NewReply>(replies: Reply[]): Promise<Reply[]> {
    const rows = await this.#sql.all<{ id: string }>(
      `insert into replies (job, id, place, event)
       select * from json_to_recordset($1) as r (job text, id text, place integer, event text) where true
       on conflict do nothing returning id`,
      replies.map(({ job, id, place, event }) => ({ job, id, place, event })),
    );
    const ids = new Set(rows.map(({ id }) => id));
    const added = replies.filter(({ id }) => ids.delete(id));
    const totals = new Map<string, { id: string; replies: number; bytes: number }>();
    for (const { job, place, bytes } of added) {
      totals.set(job, { id: job, replies: place + 1, bytes: (totals.get(job)?.bytes ?? 0) + bytes });
    }
    await this.#sql.run(
      `update orders set replies = r.replies, bytes = orders.bytes + r.bytes
       from json_to_recordset($1) as r (id text, replies integer, bytes bigint) where orders.id = r.id
       and orders.id = any(array(select id from json_to_recordset($1) as k (id text)))`,
      [...totals.values()],
    );
    return added;
  }

  /** Returns a request's replies in the order of their arrival. */
  async repliesTo(id: string): Promise<NostrEvent[]> {
    const rows = await this.#sql.all<{ event: string }>("select event from replies where job = $1 order by place", id);
    return rows.map(({ event }) => JSON.parse(event));
  }

  async prune(before: number): Promise<void> {
    await this.#sql.run("delete from replies where job in (select id from orders where expires_at < $1)", before);
    await this.#sql.run("delete from orders where expires_at < $1", before);
  }

  async #where(condition: string, parameter: SqlParameter): Promise<OutgoingRequest[]> {
    const rows = await this.#sql.all<{ record: string }>(`select record from orders where ${condition}`, parameter);
    return rows.map(({ record }) => JSON.parse(record));
  }
}

function rowsOf(ids: string[]): SqlRows {
  return ids.map((id) => ({ id }));
}
